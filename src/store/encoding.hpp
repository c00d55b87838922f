#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "idemproxy/store/store.hpp"

namespace idemproxy::store {

/// The lowest `size` bytes of the number, high byte first.
inline void append_big_endian(std::string& out, std::int64_t number, std::size_t size = stamp_size) {
  std::array<char, sizeof number> bytes{};
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(number >> (56 - 8 * i));
  out.append(bytes.end() - size, size);
}

inline std::int64_t read_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(number);
}

/// Keeps sums with the clock exact, in microseconds too, and in Lua's doubles too.
inline constexpr Duration longest_lifetime = std::chrono::days(100 * 365);

inline Duration lifetime_of(const Step& step) { return std::clamp(step.ttl, Duration(1), longest_lifetime); }

/// A token bucket is kept as the moment at which it will be full again. Both are in microseconds.
struct TokenTerms {
  std::int64_t refill;
  /// From empty to full.
  std::int64_t span;
};

inline TokenTerms token_terms_of(const Step& step) {
  constexpr std::int64_t longest = std::chrono::microseconds(longest_lifetime).count();
  const std::int64_t refill = std::clamp<std::int64_t>(step.refill.count(), 1, longest);
  return {.refill = refill, .span = refill * std::min<std::int64_t>(step.burst, longest / refill)};
}

}  // namespace idemproxy::store
