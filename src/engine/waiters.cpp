#include "idemproxy/engine/waiters.hpp"

#include "idemproxy/async/broadcast.hpp"

namespace idemproxy::engine {

namespace {

constexpr Duration poll_interval = 20ms;
/// With many keys to watch, each is polled less often, so that the store's load has a bound.
constexpr Elapsed least_time_a_poll = 200us;

}  // namespace

struct Waiters::Watch {
  explicit Watch(Scheduler& scheduler) : changed(scheduler) {}

  Signal changed;
  Broadcast waiting;
  std::optional<store::Result> ended;
};

Task<std::optional<store::Result>> Waiters::await_end(Id reference, Instant deadline) {
  const auto [entry, is_first] = watches_.try_emplace(reference);
  if (is_first) entry->second = std::make_shared<Watch>(context_.scheduler);
  const std::shared_ptr<Watch> watch = entry->second;
  if (is_first) polls_.add(poll(reference, watch));
  co_await watch->waiting.wait(context_.scheduler, deadline);
  co_return watch->ended;
}

void Waiters::poll_now(const Id& reference) {
  if (watches_.empty()) return;
  if (const auto entry = watches_.find(reference); entry != watches_.end()) entry->second->changed.notify();
}

Task<> Waiters::poll(Id reference, std::shared_ptr<Watch> watch) {
  while (!watch->ended) {
    const Elapsed pause = std::max<Elapsed>(poll_interval, least_time_a_poll * static_cast<int>(watches_.size()));
    co_await watch->changed.wait(context_.scheduler.now() + pause);
    if (!watch->waiting.has_subscribers()) break;

    store::Step read{.id = reference};
    store::Result result = co_await context_.store.apply(std::move(read));
    if (result.failed()) continue;
    const std::optional<Record> record = context_.codec.decode_at(result.now, reference, result.value);
    if (!record || record->state != State::in_progress) watch->ended = std::move(result);
  }
  watches_.erase(reference);
  watch->waiting.notify();
}

}  // namespace idemproxy::engine
