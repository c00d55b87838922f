#include "sample_paths.hpp"

#include <algorithm>

#include "idemproxy/core/text.hpp"

namespace idemproxy::config {
namespace {

/// Removes the pattern's next segment, and gives it unless it is a wildcard.
std::string_view take_literal(std::string_view& pattern) {
  std::string_view segment;
  while (segment.empty() && !pattern.empty()) segment = take_until(pattern, '/');
  return segment == "*" || segment == "**" ? std::string_view() : segment;
}

}  // namespace

std::vector<std::string> sample_paths(const std::string& first, const std::string& second, std::size_t depth) {
  std::string_view first_rest = first;
  std::string_view second_rest = second;
  std::vector<std::string> paths = {"/"};
  std::string path;
  for (std::size_t i = 0; i <= depth; ++i) {
    const std::string_view from_first = take_literal(first_rest);
    const std::string_view from_second = take_literal(second_rest);
    const std::string_view literal = from_first.empty() ? from_second : from_first;
    // As a segment of a path, `*` is one that only a wildcard matches.
    append(path, '/', literal.empty() ? "*" : literal);
    paths.push_back(path);
  }
  return paths;
}

std::size_t depth_of(const std::vector<std::string>& patterns) {
  std::ptrdiff_t depth = 0;
  for (const std::string& pattern : patterns) depth = std::max(depth, std::ranges::count(pattern, '/'));
  return static_cast<std::size_t>(depth);
}

}  // namespace idemproxy::config
