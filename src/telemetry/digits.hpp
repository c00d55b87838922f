#pragma once

#include <string>
#include <string_view>

namespace idemproxy::telemetry {

/// The last `Width` decimal digits of the number, with leading zeros.
template <int Width>
void write_digits(char* out, unsigned number) {
  for (int i = Width - 1; i >= 0; --i, number /= 10) out[i] = static_cast<char>('0' + number % 10);
}

inline void append_hex_byte(std::string& out, char byte) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  out += digits[static_cast<unsigned char>(byte) >> 4U];
  out += digits[static_cast<unsigned char>(byte) & 15U];
}

}  // namespace idemproxy::telemetry
