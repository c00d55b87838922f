#pragma once

#include <filesystem>

namespace idemproxy::config {

/// The CPUs that this process may run on, less what a cgroup's quota withholds. `root` holds `proc` and `sys`.
unsigned usable_cpus(const std::filesystem::path& root = "/");

}  // namespace idemproxy::config
