#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "idemproxy/core/text.hpp"

namespace idemproxy {

/// One header line. The value has no white space at either end.
struct Field {
  std::string_view name;
  std::string_view value;

  bool is(std::string_view other_name) const { return equals_ignoring_case(name, other_name); }
};

using Fields = std::span<const Field>;

/// The value of the first field with this name.
inline std::optional<std::string_view> find_field(Fields fields, std::string_view name) {
  for (const Field& field : fields) {
    if (field.is(name)) return field.value;
  }
  return std::nullopt;
}

}  // namespace idemproxy
