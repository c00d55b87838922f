#pragma once

#include <list>

#include "idemproxy/async/task_group.hpp"
#include "idemproxy/engine/attempt.hpp"
#include "idemproxy/engine/context.hpp"

namespace idemproxy::engine {

/// Renews the leases of one thread's running attempts.
class Leases {
 public:
  explicit Leases(const Context& context);

  void add(Attempt& attempt);
  void remove(Attempt& attempt);

  /// Whether enough of the lease is left that nobody can have seen it lapse.
  bool is_fresh(const Attempt& attempt) const;
  /// False if the store fails, or the record is no longer this attempt's.
  Task<bool> renew(Attempt& attempt);

 private:
  Task<> renew_when_due();
  Task<> renew_in_background(store::Step step);

  const Context& context_;
  /// All have the same lease, so the order of adding is the order of renewal.
  std::list<Attempt*> attempts_;
  Signal added_;
  bool asleep_ = true;
  TaskGroup tasks_;
};

}  // namespace idemproxy::engine
