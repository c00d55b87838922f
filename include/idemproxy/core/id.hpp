#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "idemproxy/core/bytes.hpp"

namespace idemproxy {

/// 128 bits: a reference, an attempt's token, or the first half of a SHA-256 digest.
struct Id {
  static constexpr std::size_t size = 16;
  std::array<unsigned char, size> bytes{};

  /// The first 16 bytes of `raw`, which must have that many.
  static Id from_bytes(std::string_view raw);
  /// Exactly 32 hexadecimal digits, in either case.
  static std::optional<Id> from_hex(std::string_view text);

  std::string_view view() const { return {reinterpret_cast<const char*>(bytes.data()), size}; }
  HexDigits<size> digits() const { return hex_digits(bytes); }
  std::string hex() const { return std::string(digits().view()); }

  auto operator<=>(const Id&) const = default;
};

}  // namespace idemproxy

template <>
struct std::hash<idemproxy::Id> {
  std::size_t operator()(const idemproxy::Id& id) const noexcept { return std::hash<std::string_view>{}(id.view()); }
};
