#pragma once

#include "idemproxy/async/scheduler.hpp"
#include "idemproxy/core/budget.hpp"
#include "idemproxy/engine/codec.hpp"
#include "idemproxy/store/store.hpp"
#include "idemproxy/telemetry/metrics.hpp"

namespace idemproxy::engine {

class Reconciler;

/// All that one thread's engine sees of the world.
struct Context {
  Scheduler& scheduler;
  store::Store& store;
  const Codec& codec;
  Reconciler& reconciler;
  telemetry::Recorder& recorder;
  Budget& in_flight;
  Budget& buffers;
  Duration lease;
};

}  // namespace idemproxy::engine
