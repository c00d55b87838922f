#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "media_type.hpp"

namespace idemproxy::identity {

/// Splits a multipart body (RFC 2046). Wherever servers could split it differently, it counts as malformed.
class MultipartReader {
 public:
  MultipartReader(std::string_view body, const Parameterised& media);

  /// The next part, with its headers; nothing after the last one or at a fault.
  std::optional<std::string_view> next();

  /// Whether `next` came to the closing delimiter.
  bool complete() const { return complete_; }
  std::string_view preamble() const { return preamble_; }
  std::string_view epilogue() const { return rest_; }

 private:
  std::optional<std::string_view> take_to_delimiter();

  std::string delimiter_;
  std::string_view preamble_;
  std::string_view rest_;
  bool more_ = false;
  bool complete_ = false;
};

struct FormPart {
  std::string name;
  std::string_view content;
  /// It has no file name, and no header but its disposition.
  bool plain = true;
};

/// Nothing unless the part has exactly one name.
std::optional<FormPart> parse_form_part(std::string_view part);

}  // namespace idemproxy::identity
