#pragma once

#include <functional>
#include <optional>

#include "idemproxy/async/task_group.hpp"
#include "idemproxy/engine/context.hpp"
#include "idemproxy/engine/records.hpp"
#include "idemproxy/engine/settings.hpp"

namespace idemproxy::engine {

/// Goes over the open records in the background: counts them, and asks for verdicts on the unknown ones.
class Sweeper {
 public:
  using FindEndpoint = std::function<std::optional<ReconcileEndpoint>(const Record&)>;

  Sweeper(const Context& context, telemetry::Metrics& metrics, FindEndpoint find_endpoint);

 private:
  Task<> sweep_forever();
  /// Nothing if the store fails.
  Task<std::optional<std::uint64_t>> count();
  Task<> ask_about_all();
  Task<> ask_in_turn(ReconcileEndpoint endpoint, Listed listed, Duration age);

  Context context_;
  telemetry::Metrics& metrics_;
  FindEndpoint find_endpoint_;
  Signal question_ended_;
  TaskGroup questions_;
  /// Apart from the counting, which a slow endpoint must not hold up.
  Task<> asking_;
  Task<> sweeping_;
};

}  // namespace idemproxy::engine
