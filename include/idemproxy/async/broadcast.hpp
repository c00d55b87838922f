#pragma once

#include <list>

#include "idemproxy/async/scheduler.hpp"

namespace idemproxy {

/// Notifies many signals at once. It must outlive its subscriptions.
class Broadcast {
 public:
  class Subscription {
   public:
    Subscription(Broadcast& broadcast, Signal& signal)
        : signals_(broadcast.signals_), entry_(signals_.insert(signals_.end(), &signal)) {}
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription() { signals_.erase(entry_); }

   private:
    std::list<Signal*>& signals_;
    std::list<Signal*>::iterator entry_;
  };

  /// Until the next notification or the deadline.
  Task<> wait(Scheduler& scheduler, Instant deadline);

  void notify();
  bool has_subscribers() const { return !signals_.empty(); }

 private:
  std::list<Signal*> signals_;
};

}  // namespace idemproxy
