#include "values.hpp"

#include <algorithm>

#include "idemproxy/core/units.hpp"

namespace idemproxy::config {
namespace {

std::string_view trim_lines(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(space)));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

}  // namespace

void refuse(const std::string& fault) { throw std::invalid_argument(fault); }

void refuse_value(std::string_view text, std::string_view expected) {
  refuse(concat("\"", text.substr(0, 80), "\" is not ", expected));
}

std::string scalar_of(const Node& node) {
  if (node.kind == Node::Kind::null) refuse("it has no value");
  if (node.kind != Node::Kind::scalar) refuse("it takes a single value, not a list or a map");
  if (node.text.find('\0') != std::string::npos) refuse("it holds a NUL byte; a file must be saved as UTF-8");
  return std::string(trim_lines(node.text));
}

Node expanded(const Node& node) {
  const std::string_view text = trim_lines(node.text);
  return text.starts_with('[') || text.starts_with('{') ? parse_document(node.text) : node;
}

Texts items_of(const Node& node) {
  const Node value = expanded(node);
  if (value.kind == Node::Kind::map) refuse("it takes a list, not a map");
  Texts items;
  for (const Node& child : value.children) {
    if (child.kind != Node::Kind::scalar) refuse("each item of the list must be a single value");
    items.push_back(scalar_of(child));
  }
  std::string text = value.text;
  std::ranges::replace(text, '\n', ',');
  for (std::string_view rest = text; !rest.empty();) {
    if (const std::string_view item = trim_lines(take_until(rest, ',')); !item.empty()) items.emplace_back(item);
  }
  return items;
}

std::string join(const Texts& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) append(text, &item == items.data() ? "" : separator, item);
  return text;
}

std::optional<std::string> after_prefix(std::string_view text, std::string_view prefix) {
  if (!starts_with_ignoring_case(text, prefix)) return std::nullopt;
  return std::string(trim(text.substr(prefix.size())));
}

std::string checked_header_name(const std::string& name) {
  if (!is_token(name)) refuse_value(name, "a valid name for a header or a cookie");
  return name;
}

std::string url_text(const http::Url& url) {
  if (!url.endpoint.unix_path.empty()) return "unix:" + url.endpoint.unix_path;
  if (url.authority.empty()) return {};
  std::string_view query = url.target;
  const std::string_view path = take_until(query, '?');
  // A query may hold a key.
  return concat(url.tls ? "https://" : "http://", url.authority, path == "/" ? "" : path, query.empty() ? "" : "?***");
}

std::size_t index_of_word(const Node& node, const Texts& words) {
  const std::string text = scalar_of(node);
  const auto word = std::ranges::find(words, to_lower(text));
  if (word == words.end()) refuse_value(text, "one of " + join(words, ", "));
  return static_cast<std::size_t>(word - words.begin());
}

Format<std::string> file_path() { return {"FILE", scalar_of, std::identity()}; }

Format<std::string> bearer_token() {
  const auto parse = [](const Node& node) {
    std::string token = scalar_of(node);
    if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
      refuse("a token may hold only printable ASCII characters, and no spaces");
    }
    return token;
  };
  return {"TOKEN", parse, std::identity()};
}

Format<Duration> duration_from(Duration least) {
  const auto parse = [=](const Node& node) {
    const std::string text = scalar_of(node);
    const std::optional<Duration> duration = parse_duration(text);
    if (!duration)
      refuse_value(text, "a duration such as 250ms, 10s, 1h30m or 90d, up to " + duration_text(longest_duration));
    if (*duration < least) refuse("it must be at least " + duration_text(least));
    return *duration;
  };
  return {"DURATION", parse, duration_text};
}

Format<std::size_t> size_from(std::size_t least) {
  const auto parse = [=](const Node& node) {
    const std::string text = scalar_of(node);
    const std::optional<std::size_t> size = parse_size(text);
    if (!size) refuse_value(text, "a size such as 512KiB, 8MiB or 10MB, up to 1024GiB");
    if (*size < least) refuse("it must be at least " + size_text(least));
    return *size;
  };
  return {"SIZE", parse, size_text};
}

Format<bool> boolean() {
  Format<bool> format = one_of<bool>({"false", "true"});
  format.shape = Shape::boolean;
  return format;
}

Format<http::Url> url() {
  return {"URL", [](const Node& node) { return http::parse_url(scalar_of(node)); }, url_text};
}

Format<Texts> list_of(std::string placeholder, std::string (*check)(const std::string&)) {
  const auto parse = [=](const Node& node) {
    Texts items = items_of(node);
    std::ranges::transform(items, items.begin(), check);
    return items;
  };
  return {std::move(placeholder), parse, [](const Texts& items) { return join(items); }, Shape::list};
}

}  // namespace idemproxy::config
