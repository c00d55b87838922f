#include "verdict_input.hpp"

#include <cerrno>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <unordered_map>

#include "idemproxy/admin/record_view.hpp"
#include "idemproxy/core/text.hpp"

namespace idemproxy::app {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_verdict_file = 256 * 1024 * 1024;
constexpr std::size_t most_problems = 20;

std::string read_whole(const std::string& name) {
  std::ifstream file;
  if (name != "-") file.open(name, std::ios::binary);
  std::istream& input = name == "-" ? std::cin : file;
  std::string text;
  for (std::array<char, 16384> block{}; input;) {
    text.append(block.data(), static_cast<std::size_t>(input.read(block.data(), block.size()).gcount()));
    if (text.size() > max_verdict_file) throw std::invalid_argument(name + " is larger than 256MiB: split it");
  }
  if (!input.eof())
    throw std::invalid_argument(concat("cannot read ", name, ": ", std::generic_category().message(errno)));
  if (text.find('\0') != std::string::npos) throw std::invalid_argument(name + " is not UTF-8 text: save it as that");
  return text;
}

/// Reads one JSON object after another, each on one line or, as `jq` prints them, on several.
class VerdictFile {
 public:
  explicit VerdictFile(std::string name) : name_(std::move(name)), stream_(read_whole(name_)) {}

  VerdictInput read() {
    const std::string_view text = stream_.view();
    std::size_t end = 0;
    while (input_.problems.size() < most_problems) {
      // The parser would skip a byte order mark too, but not one on a line of its own.
      const std::size_t start = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF", end);
      if (start == std::string_view::npos) break;
      line_ += std::ranges::count(text.substr(counted_to_, start - counted_to_), '\n');
      counted_to_ = start;
      end = read_value(text, start);
    }
    return std::move(input_);
  }

 private:
  struct Earlier {
    std::ptrdiff_t line;
    std::string_view text;
  };

  /// Gives the position after the value, or after its first line if it is not JSON.
  std::size_t read_value(std::string_view text, std::size_t start) {
    std::size_t end = text.find('\n', start);
    try {
      stream_.clear();
      stream_.seekg(static_cast<std::streamoff>(start));
      Json value;
      stream_ >> value;
      if (value.is_structured()) end = static_cast<std::size_t>(stream_.tellg());
      add(value, text.substr(start, end - start));
    } catch (const Json::exception&) {
      report("it is not valid JSON in UTF-8");
    } catch (const std::invalid_argument& fault) {
      report(fault.what());
    }
    return end;
  }

  void add(const Json& value, std::string_view text) {
    if (!value.is_object()) throw std::invalid_argument("it must be one JSON object a line, with no array around them");
    admin::require_known_members(text);
    const auto given = value.find("verdict");
    const bool blank =
        given == value.end() || given->is_null() || (given->is_string() && given->get<std::string>().empty());
    if (blank && !value.contains("reference")) throw std::invalid_argument(R"(it has no "reference" and no "verdict")");
    engine::Verdict verdict = blank ? engine::Verdict() : engine::parse_verdict(text);
    if (verdict.kind == engine::Verdict::Kind::pending) {
      ++input_.skipped;
      return;
    }
    if (!verdict.reference || !verdict.attempt)
      throw std::invalid_argument(R"(it needs both "reference" and "attempt")");
    const auto [earlier, is_new] = seen_.try_emplace(*verdict.reference, Earlier{line_, text});
    if (is_new) {
      input_.verdicts.push_back(std::move(verdict));
    } else if (earlier->second.text == text) {
      ++input_.skipped;
    } else {
      throw std::invalid_argument(
          concat("line ", std::to_string(earlier->second.line), " has another verdict on this record"));
    }
  }

  void report(std::string_view fault) {
    input_.problems.push_back(concat(name_, ":", std::to_string(line_), ": ", fault));
  }

  std::string name_;
  std::istringstream stream_;
  std::ptrdiff_t line_ = 1;
  std::size_t counted_to_ = 0;
  std::unordered_map<Id, Earlier> seen_;
  VerdictInput input_;
};

engine::Verdict verdict_of_flags(const Invocation& invocation) {
  std::string document = concat(R"({"reference":")", invocation.id("reference").hex(), R"(","attempt":")",
                                invocation.id("attempt").hex(), '"');
  for (const auto& [name, text] : invocation.arguments) {
    if (name == "response" && !Json::accept(text)) throw std::invalid_argument("--response is not valid JSON");
    if (name == "response") append(document, R"(,"response":)", text);
    if (!list_contains("verdict,external_id,reason", name)) continue;
    append(document, ",\"", name, "\":", Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  document += '}';
  admin::require_known_members(document);
  engine::Verdict verdict = engine::parse_verdict(document);
  if (verdict.kind == engine::Verdict::Kind::pending)
    throw std::invalid_argument("--verdict must be executed or not_executed");
  return verdict;
}

}  // namespace

VerdictInput read_verdicts(const Invocation& invocation) {
  if (!invocation.has("from")) return {.verdicts = {verdict_of_flags(invocation)}};
  for (const char* name : {"reference", "attempt", "verdict", "response", "external_id"}) {
    if (invocation.has(name)) throw std::invalid_argument(concat("with --from, each line gives its own ", name));
  }
  VerdictInput input = VerdictFile(invocation.arguments.at("from")).read();
  for (engine::Verdict& verdict : input.verdicts) {
    if (verdict.reason.empty() && invocation.has("reason")) verdict.reason = invocation.arguments.at("reason");
  }
  return input;
}

}  // namespace idemproxy::app
