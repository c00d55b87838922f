#pragma once

#include <chrono>

namespace idemproxy {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
using Elapsed = std::chrono::steady_clock::duration;
using Instant = std::chrono::steady_clock::time_point;
using WallTime = std::chrono::sys_time<Duration>;

inline constexpr Instant never = Instant::max();

}  // namespace idemproxy
