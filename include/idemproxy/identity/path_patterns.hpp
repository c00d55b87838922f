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
  ///
  /// Servers read a path such as `/a/..%2Fb` in different ways, and so it may fit several patterns, or none. The one of
  /// the highest `strictness` then wins. That has a number for each pattern, and a last one for no match.
  explicit PathPatterns(const std::vector<std::string>& patterns = {}, std::vector<int> strictness = {});

  /// The index of the first pattern that matches. The path is as it came, without the query.
  std::optional<std::size_t> match(std::string_view path) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace idemproxy::identity
