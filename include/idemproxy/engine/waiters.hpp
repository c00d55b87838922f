#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "idemproxy/async/task_group.hpp"
#include "idemproxy/engine/context.hpp"

namespace idemproxy::engine {

/// Duplicates that wait for a first request, which may run on any replica. All that wait for one key share one poll.
class Waiters {
 public:
  explicit Waiters(const Context& context) : context_(context) {}

  /// What the store held once the record was no longer in progress, or nothing at the deadline.
  Task<std::optional<store::Result>> await_end(Id reference, Instant deadline);

  /// This thread has just changed the record.
  void poll_now(const Id& reference);

 private:
  struct Watch;

  Task<> poll(Id reference, std::shared_ptr<Watch> watch);

  const Context& context_;
  std::unordered_map<Id, std::shared_ptr<Watch>> watches_;
  TaskGroup polls_;
};

}  // namespace idemproxy::engine
