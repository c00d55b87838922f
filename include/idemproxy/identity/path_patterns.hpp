#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace idemproxy::identity {

/// Patterns in which `*` is one segment and `**` the rest, matched against a path as an upstream would see it.
/// It is cheap to copy, and threads may share one.
class PathPatterns {
 public:
  /// Throws std::invalid_argument, which names a bad pattern's fault.
  explicit PathPatterns(const std::vector<std::string>& patterns = {});

  /// The index of the first pattern that matches. The path is as it came, without the query.
  std::optional<std::size_t> match(std::string_view path) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace idemproxy::identity
