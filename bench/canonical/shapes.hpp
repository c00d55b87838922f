#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace idemproxy::bench {

/// A kind of body, made afresh from a fixed seed at about the size asked for.
struct Shape {
  std::string_view name;
  std::string_view content_type;
  std::string (*make)(std::size_t size);
};

inline constexpr std::string_view json_type = "application/json";

/// The first is JSON records, which the forms are measured against.
std::vector<Shape> shapes();

}  // namespace idemproxy::bench
