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
/// retry would look for its record under another name, and warned of if requests lose their protection.
ReloadReview review_reload(const Loaded& started, const Settings& in_force, const Loaded& next);

/// `next`, but with the values of `started` for all that needs a restart.
Settings after_reload(const Settings& started, const Settings& next);

}  // namespace idemproxy::config
