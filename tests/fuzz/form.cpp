// URL-encoded forms and the keys in them, judged by a plain decoder.

#include <cctype>
#include <optional>

#include "fuzz.hpp"

namespace idemproxy::fuzz {
namespace {

constexpr std::string_view form_type = "application/x-www-form-urlencoded";

using Pairs = std::vector<std::pair<std::string, std::optional<std::string>>>;

std::optional<std::string> decoded(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto is_hex = [&](std::size_t at) { return at < text.size() && std::isxdigit(text[at] & 0xFF) != 0; };
    if (text[i] == '%' && is_hex(i + 1) && is_hex(i + 2)) {
      plain += static_cast<char>(std::stoi(std::string(text.substr(i + 1, 2)), nullptr, 16));
      i += 2;
    } else if (std::isalnum(text[i] & 0xFF) != 0 ||
               std::string_view("!$'()*+,-./:=?@[]_~").find(text[i]) != std::string_view::npos) {
      plain += text[i] == '+' ? ' ' : text[i];
    } else {
      return std::nullopt;
    }
  }
  return plain;
}

/// In reverse order of their names, unless one repeats. Nothing unless the form is well formed.
std::optional<Pairs> pairs_of(std::string_view text) {
  if (text.ends_with('&')) return std::nullopt;
  Pairs pairs;
  while (!text.empty()) {
    std::string_view field = take_until(text, '&');
    const bool has_value = field.find('=') != std::string_view::npos;
    const auto name = decoded(take_until(field, '='));
    const auto value = decoded(field);
    if (!name || name->empty() || !value) return std::nullopt;
    pairs.emplace_back(*name, has_value ? value : std::nullopt);
  }
  Pairs sorted = pairs;
  std::sort(sorted.rbegin(), sorted.rend());
  const auto same_name = [](const auto& a, const auto& b) { return a.first == b.first; };
  return std::adjacent_find(sorted.begin(), sorted.end(), same_name) == sorted.end() ? sorted : pairs;
}

void check_form(std::string_view text) {
  static const identity::Fingerprinter lenient({.ignore = {"a"}, .defaults = {{"b", "1"}}});
  const identity::KeySource source{identity::KeySource::Place::form, "k"};
  const Posted posted(form_type, text);
  const identity::FoundKey found = posted.key(source);
  const auto pairs = pairs_of(text);
  require(posted.understood() == pairs.has_value(), "a well-formed form, and nothing else, is understood");
  if (!pairs || text.empty()) return;

  std::string respelt;
  for (const auto& [name, value] : *pairs) {
    append(respelt, respelt.empty() ? "" : "&", percent_escaped(name), value ? "=" + percent_escaped(*value) : "");
    if (name != "k") continue;
    require(found.status == identity::FoundKey::Status::invalid || found.key == value, "the key is found");
  }
  const Posted again(form_type, respelt);
  require(again.digest() == posted.digest(), "a respelling matches");
  require(again.digest(lenient) == posted.digest(lenient), "it matches under a rule too");
  require(again.key(source).key == found.key, "it has the same key");

  const std::string changed = with_a_flipped_bit(text);
  require((Posted(form_type, changed).digest() == posted.digest()) == (pairs_of(changed) == pairs),
          "only an equal form matches");
}

}  // namespace
}  // namespace idemproxy::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  idemproxy::fuzz::check_form(idemproxy::fuzz::text_of(data, size));
  return 0;
}
