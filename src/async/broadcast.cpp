#include "idemproxy/async/broadcast.hpp"

namespace idemproxy {

Task<> Broadcast::wait(Scheduler& scheduler, Instant deadline) {
  Signal signal(scheduler);
  const Subscription subscription(*this, signal);
  co_await signal.wait(deadline);
}

void Broadcast::notify() {
  for (Signal* signal : signals_) signal->notify();
}

}  // namespace idemproxy
