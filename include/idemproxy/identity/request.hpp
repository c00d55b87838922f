#pragma once

#include <string_view>

#include "idemproxy/core/field.hpp"

namespace idemproxy::identity {

/// A request as it came, with its framing removed.
struct Request {
  std::string_view method;
  /// In origin or absolute form.
  std::string_view target;
  Fields fields;
  std::string_view body;
};

}  // namespace idemproxy::identity
