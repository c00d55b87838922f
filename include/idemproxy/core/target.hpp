#pragma once

#include <string_view>

namespace idemproxy {

/// The parts of a request target or an absolute URL, still escaped.
struct Target {
  /// Empty unless the target is in absolute form.
  std::string_view authority;
  std::string_view path;
  /// Without the question mark.
  std::string_view query;
};

Target split_target(std::string_view target);

}  // namespace idemproxy
