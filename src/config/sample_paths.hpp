#pragma once

#include <string>
#include <vector>

namespace idemproxy::config {

/// Questions about all paths can be put to a few. For any path that both patterns match, one of these matches both
/// too, and no pattern of up to `depth` segments that the path does not.
std::vector<std::string> sample_paths(const std::string& first, const std::string& second, std::size_t depth);

/// The most segments that any of the patterns has.
std::size_t depth_of(const std::vector<std::string>& patterns);

}  // namespace idemproxy::config
