#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "idemproxy/identity/fingerprint.hpp"

namespace idemproxy::identity {

// Names and values are held as their canonical bytes, which is how the encoders meet them.

/// When one JSON member or form field is left out of the fingerprint.
struct Exemption {
  bool ignored = false;
  std::optional<std::string> default_value;

  bool covers(std::string_view value) const { return ignored || default_value == value; }
};

/// The exemptions at one place in a JSON text, and below it. Null stands for none.
struct JsonExemptions : Exemption {
  std::map<std::string, std::unique_ptr<JsonExemptions>, std::less<>> members;
  std::map<std::size_t, const JsonExemptions*> elements;
  std::unique_ptr<JsonExemptions> others;

  const JsonExemptions* of_member(std::string_view name) const;
  const JsonExemptions* of_element(std::size_t index) const;
};

using FormExemptions = std::map<std::string, Exemption, std::less<>>;

// These throw std::invalid_argument for a bad pointer, name or value.
std::unique_ptr<JsonExemptions> json_exemptions_of(const FingerprintRule& rule);
FormExemptions form_exemptions_of(const FingerprintRule& rule);

}  // namespace idemproxy::identity
