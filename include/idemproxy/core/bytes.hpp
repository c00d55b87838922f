#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Numbers and bytes as the stored formats write them.

namespace idemproxy {

/// The lowest `size` bytes of the number, high byte first.
inline void append_big_endian(std::string& out, std::int64_t number, std::size_t size = sizeof(std::int64_t)) {
  std::array<char, sizeof number> bytes{};
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(number >> (56 - 8 * i));
  out.append(bytes.end() - size, size);
}

inline std::int64_t read_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(number);
}

inline constexpr std::size_t max_varint_size = 10;

/// Writes unsigned LEB128, and returns its end.
template <class Out>
[[gnu::always_inline]] inline Out write_varint(Out out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) *out++ = static_cast<char>(number | 0x80U);
  *out++ = static_cast<char>(number);
  return out;
}

template <std::size_t Size>
struct HexDigits : std::array<char, 2 * Size> {
  std::string_view view() const { return {this->data(), this->size()}; }
};

/// In lower case, and without an allocation.
template <std::size_t Size>
HexDigits<Size> hex_digits(const std::array<unsigned char, Size>& bytes) {
  // Arithmetic, unlike a table, is done for all bytes at once.
  const auto digit = [](unsigned char nibble) { return static_cast<char>(nibble + (nibble < 10 ? '0' : 'a' - 10)); };
  HexDigits<Size> text{};
  for (std::size_t i = 0; i < Size; ++i) {
    text[2 * i] = digit(bytes[i] >> 4U);
    text[2 * i + 1] = digit(bytes[i] & 15U);
  }
  return text;
}

}  // namespace idemproxy
