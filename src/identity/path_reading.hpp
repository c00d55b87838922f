#pragma once

#include <boost/container/small_vector.hpp>
#include <span>
#include <string_view>

namespace idemproxy::identity {

/// The steps that one server takes in reading a path and another does not. A reading is a set of them.
struct Reading {
  static constexpr unsigned cuts_fragment = 1;
  /// So that `%2F` parts segments.
  static constexpr unsigned unescapes_first = 2;
  static constexpr unsigned splits_at_backslash = 4;
  static constexpr unsigned drops_parameters = 8;
  /// Before dot segments are resolved, so that `..` never takes back an empty segment.
  static constexpr unsigned merges_slashes = 16;
  static constexpr unsigned resolves_dots = 32;
  static constexpr unsigned loosest = 63;

  /// The steps that could make a difference to this path.
  static unsigned steps_that_matter(std::string_view path);
};

/// The segments of a path in one reading: unescaped, in lower case, and none of them empty.
class ReadPath {
 public:
  ReadPath(std::string_view path, unsigned reading);
  ReadPath(const ReadPath&) = delete;
  ReadPath& operator=(const ReadPath&) = delete;

  std::span<const std::string_view> segments() const { return {segments_.data(), segments_.size()}; }

 private:
  void add(std::string_view segment, unsigned reading);

  boost::container::small_vector<char, 256> text_;
  boost::container::small_vector<std::string_view, 16> segments_;
};

}  // namespace idemproxy::identity
