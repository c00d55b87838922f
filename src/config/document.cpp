#include "document.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>
#include <system_error>

#include "idemproxy/core/text.hpp"

namespace idemproxy::config {
namespace {

constexpr std::size_t max_file_size = 1024 * 1024;

/// Aliases can make a small file stand for a huge or an endless tree, so the copy has limits of its own.
class Copier {
 public:
  Node copy(const YAML::Node& from, int depth) {
    Node node{.kind = Node::Kind::null, .line = from.Mark().line + 1};
    spend(node.line, 64 + from.Scalar().size());
    if (depth > 32) throw SyntaxError(node.line, "it is nested more than 32 deep");
    if (from.IsScalar()) {
      node.kind = Node::Kind::scalar;
      node.text = from.Scalar();
      node.quoted = from.Tag() != "?";
    } else if (from.IsSequence()) {
      node.kind = Node::Kind::list;
      for (const YAML::Node& item : from) node.children.push_back(copy(item, depth + 1));
    } else if (from.IsMap()) {
      node.kind = Node::Kind::map;
      copy_members(from, node, depth);
    }
    return node;
  }

 private:
  void spend(int line, std::size_t bytes) {
    spent_ += bytes;
    if (spent_ > 8 * max_file_size) throw SyntaxError(line, "it holds too many values, with its aliases expanded");
  }

  void copy_members(const YAML::Node& from, Node& map, int depth) {
    std::vector<Node> merged;
    for (const auto& pair : from) {
      Node member = copy(pair.second, depth + 1);
      member.name = pair.first.Scalar();
      member.line = pair.first.Mark().line + 1;
      spend(member.line, member.name.size());
      if (member.name == "<<" && member.kind == Node::Kind::map) {
        std::ranges::move(member.children, std::back_inserter(merged));
      } else {
        map.children.push_back(std::move(member));
      }
    }
    for (Node& member : merged) {
      if (std::ranges::count(map.children, member.name, &Node::name) == 0) map.children.push_back(std::move(member));
    }
  }

  std::size_t spent_ = 0;
};

}  // namespace

Node parse_document(std::string text) {
  // yaml-cpp does not end a line at a lone CR, so a first comment would swallow the file. In UTF-16 a NUL follows.
  for (std::size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (at + 1 == text.size() || (text[at + 1] != '\n' && text[at + 1] != '\0')) text[at] = '\n';
  }
  try {
    Node root{.kind = Node::Kind::null};
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (document.IsNull()) continue;
      if (root.kind != Node::Kind::null) throw SyntaxError(document.Mark().line + 1, "a second document starts here");
      root = Copier().copy(document, 0);
    }
    return root;
  } catch (const YAML::Exception& error) {
    // What follows a colon in the message is quoted from the file, and may be part of a secret.
    throw SyntaxError(
        error.mark.line + 1,
        concat(
            "it is not valid YAML (", error.msg.substr(0, error.msg.find(':')),
            "): indent with spaces, put a plain space after each colon, and quote a value that starts with a symbol"));
  }
}

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string to_json(const Node& node) {
  if (node.kind == Node::Kind::null) return "null";
  if (node.kind == Node::Kind::scalar) {
    if (node.quoted) return json_string(node.text);
    if (list_contains("true,false", node.text)) return to_lower(node.text);
    return nlohmann::json::accept(node.text) ? node.text : json_string(node.text);
  }
  const bool map = node.kind == Node::Kind::map;
  std::string inside;
  for (const Node& child : node.children) {
    append(inside, inside.empty() ? "" : ",", map ? json_string(child.name) + ":" : "", to_json(child));
  }
  return map ? concat("{", inside, "}") : concat("[", inside, "]");
}

std::string read_small_file(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  std::string text;
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    std::array<char, 4096> block{};
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (text.size() > max_file_size) throw std::invalid_argument("the file is larger than 1MiB");
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw std::invalid_argument("cannot read the file: " + std::generic_category().message(errno));
  }
  return text;
}

}  // namespace idemproxy::config
