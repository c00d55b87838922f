#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace idemproxy::identity {

/// The steps of a JSON pointer (RFC 6901), or nothing if it is malformed.
std::optional<std::vector<std::string>> parse_pointer(std::string_view pointer);

/// The place in an array that a step stands for.
std::optional<std::size_t> array_index(std::string_view step);

struct JsonLookup {
  /// The value as it was written; empty if there is none, or if the text is not JSON.
  std::string_view token;
  /// A name on the way repeats with another value, and parsers disagree on which one counts.
  bool ambiguous = false;
};

JsonLookup find_json_value(std::string_view text, std::string_view pointer);

}  // namespace idemproxy::identity
