#pragma once

#include <string>
#include <vector>

#include "idemproxy/config/load.hpp"

namespace idemproxy::config {

struct ReloadReview {
  /// If there are any, the old settings stay in force.
  std::vector<std::string> refusals;
  std::vector<std::string> warnings;
};

/// Judges `next` against the settings that the process started with and those now in force. It is refused if a
/// retry could miss the record of its first request, and so run a second time.
ReloadReview review_reload(const Loaded& started, const Settings& in_force, const Loaded& next);

}  // namespace idemproxy::config
