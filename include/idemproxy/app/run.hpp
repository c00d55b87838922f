#pragma once

#include <string>
#include <vector>

namespace idemproxy::app {

/// Runs the command that the arguments name, and gives the exit status. `environment` has `NAME=value` items.
int run(const std::vector<std::string>& arguments, const std::vector<std::string>& environment);

}  // namespace idemproxy::app
