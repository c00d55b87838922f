#include "json_pointer.hpp"

#include <span>

#include "json_reader.hpp"

namespace idemproxy::identity {
namespace {

class PointerWalk {
 public:
  using Steps = std::span<const std::string>;

  explicit PointerWalk(std::string_view text) : reader_(text) {}

  JsonLookup find(Steps steps) {
    std::string_view token;
    if (!in_value(steps, token) || !reader_.at_end()) return {};
    return {token, ambiguous_};
  }

 private:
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
      if (!in_value(steps.subspan(1), token)) return false;
      ambiguous_ = ambiguous_ || (seen && token != found);
      seen = true;
      found = token;
      return true;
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
