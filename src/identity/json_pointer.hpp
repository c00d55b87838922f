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
  /// Why parsers may disagree on the value.
  enum class Doubt : std::uint8_t {
    none,
    /// A name on the way repeats with another value.
    repeated,
    /// The text goes wrong, and may hold the value, or another, where it cannot be read.
    malformed,
    /// The text is in UTF-16 or UTF-32.
    wide,
  };

  /// The value as it was written; empty if there is none.
  std::string_view token;
  Doubt doubt = Doubt::none;
};

/// A fault after the value does not hide it, as many parsers forgive one or never read so far.
JsonLookup find_json_value(std::string_view text, std::string_view pointer);

}  // namespace idemproxy::identity
