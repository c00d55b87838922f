#pragma once

#include <string>

#include "idemproxy/async/task.hpp"
#include "idemproxy/engine/records.hpp"
#include "idemproxy/net/loop.hpp"
#include "idemproxy/net/stream.hpp"
#include "idemproxy/telemetry/metrics.hpp"

namespace idemproxy::admin {

/// What the admin listener answers from. It outlives the connections, and changes only on their thread.
struct Context {
  net::Loop& loop;
  engine::Records& records;
  const telemetry::Metrics& metrics;
  /// While it is empty, the records API is off.
  std::string token;
  bool ready = false;
};

/// Answers one connection until it closes.
Task<> serve_connection(const Context& context, net::Stream stream);

}  // namespace idemproxy::admin
