#pragma once

#include <string>
#include <string_view>

#include "idemproxy/core/text.hpp"

namespace idemproxy::testing {

inline std::string base64url(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string text;
  unsigned bits = 0;
  unsigned count = 0;
  for (const char c : bytes) {
    bits = bits << 8U | static_cast<unsigned char>(c);
    for (count += 8; count >= 6; count -= 6) text += digits[bits >> (count - 6) & 63U];
  }
  if (count != 0) text += digits[bits << (6 - count) & 63U];
  return text;
}

/// The value of an `Authorization` header.
inline std::string bearer_jwt(std::string_view claims, std::string_view signature = "signed") {
  return concat("Bearer ", base64url(R"({"alg":"HS256"})"), ".", base64url(claims), ".", base64url(signature));
}

}  // namespace idemproxy::testing
