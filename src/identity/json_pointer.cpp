#include "json_pointer.hpp"

#include <algorithm>
#include <span>

#include "json_reader.hpp"

namespace idemproxy::identity {
namespace {

using Doubt = JsonLookup::Doubt;

/// Whether it opens, in any Unicode encoding, with an object, an array, a comment or a record separator.
bool resembles_json(std::string_view text) {
  using namespace std::string_view_literals;
  const std::size_t first = text.find_first_not_of("\0\xFF\xFE\xEF\xBB\xBF \t\r\n"sv);
  return first != std::string_view::npos && "{[/\x1E"sv.find(text[first]) != std::string_view::npos;
}

/// JSON starts with ASCII, so a zero byte there tells UTF-16 and UTF-32 (RFC 4627, section 3).
bool is_wide_text(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) return true;
  return text.substr(0, 2).find('\0') != std::string_view::npos;
}

class PointerWalk {
 public:
  using Steps = std::span<const std::string>;

  explicit PointerWalk(std::string_view text) : text_(text), reader_(text) {}

  JsonLookup find(Steps steps) {
    std::string_view token;
    const bool whole = in_value(steps, token) && reader_.at_end();
    if (ambiguous_) return {.doubt = Doubt::repeated};
    return {token, whole ? Doubt::none : doubt_after_fault(steps, token)};
  }

 private:
  Doubt doubt_after_fault(Steps steps, std::string_view token) const {
    if (!resembles_json(text_)) return Doubt::none;
    if (is_wide_text(text_)) return Doubt::wide;
    // A stray quote or bracket may have hidden the name long before the fault showed.
    const std::string_view unread = token.empty() ? text_ : std::string_view(reader_.position(), reader_.end());
    const auto has = [unread](std::string_view part) { return unread.find(part) != std::string_view::npos; };
    const bool number_cut_short = !token.empty() && token.end() == text_.end() && is_digit(token.back());
    // An escape could spell any name.
    return number_cut_short || has("\\") || std::ranges::any_of(steps, has) ? Doubt::malformed : Doubt::none;
  }

  // Each reads one whole value, and says whether it could.

  bool in_value(Steps steps, std::string_view& found) {
    if (!steps.empty() && reader_.peek() == '{') return in_object(steps, found);
    if (!steps.empty() && reader_.consume('[')) return in_array(steps, found);
    const auto token = reader_.skip_value();
    if (token && steps.empty()) found = *token;
    return token.has_value();
  }

  bool in_object(Steps steps, std::string_view& found) {
    bool seen = false;
    return reader_.read_members([&](std::string_view name) {
      if (name != steps.front()) return reader_.skip_value().has_value();
      std::string_view token;
      const bool read = in_value(steps.subspan(1), token);
      ambiguous_ = ambiguous_ || (seen && token != found);
      seen = true;
      found = token;
      return read;
    });
  }

  bool in_array(Steps steps, std::string_view& found) {
    if (reader_.consume(']')) return true;
    const auto wanted = array_index(steps.front());
    std::size_t index = 0;
    do {
      if (index++ == wanted ? !in_value(steps.subspan(1), found) : !reader_.skip_value()) return false;
    } while (reader_.consume(','));
    return reader_.consume(']');
  }

  std::string_view text_;
  JsonReader reader_;
  bool ambiguous_ = false;
};

}  // namespace

std::optional<std::vector<std::string>> parse_pointer(std::string_view pointer) {
  if (!pointer.empty() && pointer[0] != '/') return std::nullopt;
  std::vector<std::string> steps;
  for (std::size_t i = 0; i < pointer.size(); ++i) {
    if (pointer[i] == '/') {
      steps.emplace_back();
    } else if (pointer[i] != '~') {
      steps.back() += pointer[i];
    } else {
      const std::string_view code = pointer.substr(++i, 1);
      if (code != "0" && code != "1") return std::nullopt;
      steps.back() += code == "0" ? '~' : '/';
    }
  }
  return steps;
}

std::optional<std::size_t> array_index(std::string_view step) {
  if (step.size() > 1 && step[0] == '0') return std::nullopt;
  return parse_number<std::size_t>(step);
}

JsonLookup find_json_value(std::string_view text, std::string_view pointer) {
  const auto steps = parse_pointer(pointer);
  return steps ? PointerWalk(text).find(*steps) : JsonLookup{};
}

}  // namespace idemproxy::identity
