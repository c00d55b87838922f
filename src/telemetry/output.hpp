#pragma once

#include <cstdint>
#include <string_view>

namespace idemproxy::telemetry {

/// Queues whole lines for standard output, or drops them if the queue is full.
void write_access_lines(std::string_view lines);

/// Lines of both logs that were dropped because their reader had stalled or gone.
std::uint64_t dropped_log_lines();

}  // namespace idemproxy::telemetry
