#include "idemproxy/config/cpus.hpp"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "idemproxy/core/text.hpp"

namespace idemproxy::config {
namespace {

namespace fs = std::filesystem;

long long cpus_in_affinity() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return std::thread::hardware_concurrency();
  return CPU_COUNT(&allowed);
}

/// Rounded up. No quota reads `max` in cgroup v2 and `-1` in v1.
std::optional<long long> cpus_in_quota(const fs::path& group) {
  long long quota = 0;
  long long period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota + period - 1) / period;
}

}  // namespace

unsigned usable_cpus(const fs::path& root) {
  long long cpus = cpus_in_affinity();
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    std::string_view path = line;
    take_until(path, ':');
    const std::string_view controllers = take_until(path, ':');
    if (!controllers.empty() && !list_contains(controllers, "cpu")) continue;
    // The quota of each group from the root down applies.
    fs::path group = root / (controllers.empty() ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    while (!path.empty()) {
      group /= take_until(path, '/');
      cpus = std::min(cpus, cpus_in_quota(group).value_or(cpus));
    }
  }
  return static_cast<unsigned>(std::max(cpus, 1LL));
}

}  // namespace idemproxy::config
