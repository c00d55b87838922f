#include "exemptions.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "canonical_json.hpp"
#include "json_pointer.hpp"
#include "json_reader.hpp"

namespace idemproxy::identity {
namespace {

struct PointerRule {
  std::vector<std::string> steps;
  /// Unset for a pointer that is ignored.
  std::optional<std::string_view> default_json;
};

using PointerRules = std::vector<const PointerRule*>;

bool is_pointer(std::string_view name) {
  if (name.empty()) throw std::invalid_argument("a JSON pointer or a field's name cannot be empty");
  return name[0] == '/';
}

std::vector<std::string> steps_of(std::string_view pointer) {
  auto steps = parse_pointer(pointer);
  if (!steps) throw std::invalid_argument(concat("in the JSON pointer ", pointer, ", write ~ as ~0 and / as ~1"));
  return std::move(*steps);
}

std::string encoded_default(std::string_view json, const JsonExemptions* exemptions) {
  Encoding encoding;
  const auto encoded = encode_json(json, exemptions, encoding);
  if (!encoded) throw std::invalid_argument(concat("the default ", json, " is not valid JSON"));
  return std::string(*encoded);
}

/// The place that these rules reach in `depth` steps. A named step takes in the rules of `*` too, so that an encoder
/// follows one path only.
std::unique_ptr<JsonExemptions> place_of(const PointerRules& rules, std::size_t depth) {
  if (rules.empty()) return nullptr;
  const auto through = [&](std::string_view step) {
    PointerRules going_on;
    std::ranges::copy_if(rules, std::back_inserter(going_on), [&](const PointerRule* rule) {
      return rule->steps.size() > depth && (rule->steps[depth] == step || rule->steps[depth] == "*");
    });
    return place_of(going_on, depth + 1);
  };
  auto place = std::make_unique<JsonExemptions>();
  place->others = through("*");
  for (const PointerRule* rule : rules) {
    if (rule->steps.size() == depth || rule->steps[depth] == "*") continue;
    auto& inner = place->members[Encoding::of_text(rule->steps[depth])];
    if (!inner) inner = through(rule->steps[depth]);
    if (const auto index = array_index(rule->steps[depth])) place->elements[*index] = inner.get();
  }
  for (const PointerRule* rule : rules) {
    if (rule->steps.size() != depth) continue;
    place->ignored = place->ignored || !rule->default_json;
    if (!rule->default_json) continue;
    std::string value = encoded_default(*rule->default_json, place.get());
    if (!place->default_value) place->default_value = std::move(value);
  }
  return place;
}

/// A form has only text, so a number or a boolean stands for its spelling.
std::string form_default(std::string_view name, std::string_view json) {
  encoded_default(json, nullptr);
  const std::string_view token = JsonReader(json).skip_value().value_or("null");
  if (token == "null" || token.starts_with('[') || token.starts_with('{')) {
    throw std::invalid_argument(concat("the default of the field ", name, " must be a string, a number or a boolean"));
  }
  std::string storage;
  return Encoding::of_text(json_string(token, storage).value_or(token));
}

}  // namespace

const JsonExemptions* JsonExemptions::of_member(std::string_view name) const {
  const auto found = members.find(name);
  return found != members.end() ? found->second.get() : others.get();
}

const JsonExemptions* JsonExemptions::of_element(std::size_t index) const {
  const auto found = elements.find(index);
  return found != elements.end() ? found->second : others.get();
}

std::unique_ptr<JsonExemptions> json_exemptions_of(const FingerprintRule& rule) {
  std::vector<PointerRule> pointers;
  for (const std::string& name : rule.ignore) {
    if (is_pointer(name)) pointers.push_back({steps_of(name), std::nullopt});
  }
  for (const auto& [name, json] : rule.defaults) {
    if (is_pointer(name)) pointers.push_back({steps_of(name), json});
  }
  PointerRules rules;
  rules.reserve(pointers.size());
  for (const PointerRule& pointer : pointers) rules.push_back(&pointer);
  // A place has one default: that of the pointer which names it most closely, and of those the first.
  std::ranges::sort(rules, {}, [](const PointerRule* each) {
    return std::pair(std::count(each->steps.begin(), each->steps.end(), "*"), each);
  });
  return place_of(rules, 0);
}

FormExemptions form_exemptions_of(const FingerprintRule& rule) {
  FormExemptions exemptions;
  for (const std::string& name : rule.ignore) {
    if (!is_pointer(name)) exemptions[Encoding::of_text(name)].ignored = true;
  }
  for (const auto& [name, json] : rule.defaults) {
    if (!is_pointer(name)) exemptions[Encoding::of_text(name)].default_value = form_default(name, json);
  }
  return exemptions;
}

}  // namespace idemproxy::identity
