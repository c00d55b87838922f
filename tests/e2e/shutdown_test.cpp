// SIGTERM. That each replica exits with 0 is checked when it is stopped.
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

#include "e2e/fixture.hpp"

namespace idemproxy::test {
namespace {

bool turns_unready(const Proxy& proxy) {
  return wait_until([&] { return proxy.admin(get("/readyz")).status == 503; });
}

bool stops_accepting(const Proxy& proxy) {
  return wait_until([&] { return !proxy.connect().is_open(); });
}

using Shutdown = OnEachStore;
RUN_ON_EACH_STORE(Shutdown);

TEST_P(Shutdown, FinishesAndStoresWhatIsInFlight) {
  Proxy& proxy = start();
  Socket first = begin_held(proxy, keyed("k"));
  Socket unkeyed = begin_held(proxy, get("/"));
  proxy.terminate();
  EXPECT_TRUE(turns_unready(proxy));
  EXPECT_TRUE(stops_accepting(proxy));
  upstream.release();
  const Response response = read_response(first);
  EXPECT_EQ(gist(response), "201 run 1");
  EXPECT_EQ(response.header("Connection"), "close");
  EXPECT_EQ(answer(unkeyed), "201 run 2");
  first.close();
  unkeyed.close();
  proxy.stop();
  EXPECT_EQ(ask(start(), keyed("k")), "201 run 1 replayed");
}

TEST_P(Shutdown, WaitsForAbandonedRequestsToo) {
  Proxy& proxy = start({"--upstream-timeout", "200ms"});
  begin_held(proxy, keyed("left")).close();
  EXPECT_EQ(ask(proxy, keyed("timed-out")), "504 UPSTREAM_TIMEOUT");
  proxy.terminate();
  EXPECT_EQ(proxy.process().wait(300ms), std::nullopt);
  upstream.release();
  proxy.stop();
  const Proxy& next = start();
  EXPECT_EQ(ask(next, keyed("left")), "201 run 1 replayed");
  EXPECT_EQ(ask(next, keyed("timed-out")), "201 run 2 replayed");
}

TEST_P(Shutdown, WaitsForUnsavedResults) {
  Proxy& proxy = start({"--store-timeout", "1s"});
  Socket first = begin_held(proxy, keyed("k"));
  break_store();
  upstream.release();
  EXPECT_EQ(answer(first), "201 run 1");
  proxy.terminate();
  EXPECT_EQ(proxy.process().wait(300ms), std::nullopt);
  mend_store();
  proxy.stop();
  EXPECT_EQ(ask(start(), keyed("k")), "201 run 1 replayed");
}

TEST_P(Shutdown, MarksWhatOutlastsTheTimeoutUnknown) {
  Proxy& proxy = start({"--shutdown-timeout", "300ms", "--lease", "1m"});
  const Socket unkeyed = begin_held(proxy, get("/"));
  const Socket first = begin_held(proxy, keyed("k"));
  proxy.stop();
  const Proxy& next = start({"--wait", "0s"});
  EXPECT_EQ(ask(next, keyed("k")), "409 IDEMPOTENCY_OUTCOME_UNKNOWN");
  EXPECT_EQ(last_record(next).json("cause"), "shutdown");
}

TEST_P(Shutdown, ASecondInterruptEndsTheWaitOnEveryThread) {
  Proxy& proxy = start({"--threads", "2", "--shutdown-timeout", "1h"});
  // The first thread takes this connection, and has ended when the second interrupt comes.
  EXPECT_EQ(ask(proxy, get("/")), "201 run 1");
  const Socket first = begin_held(proxy, keyed("k"));
  proxy.process().signal(SIGINT);
  ASSERT_TRUE(stops_accepting(proxy));
  EXPECT_EQ(proxy.process().wait(700ms), std::nullopt);
  proxy.process().signal(SIGINT);
  EXPECT_EQ(proxy.process().wait(), 0);
  EXPECT_EQ(ask(start({"--wait", "0s"}), keyed("k")), "409 IDEMPOTENCY_OUTCOME_UNKNOWN");
}

// A locked file holds the write up, where a Redis that is down would fail it at once.
TEST_F(Deployment, AShutdownStoresAnAnswerThatWasInHandAtItsTimeout) {
  Proxy& proxy = start({"--shutdown-timeout", "0s", "--store-timeout", "20s"});
  Socket first = begin_held(proxy, keyed("k"));
  break_store();
  upstream.release();
  ASSERT_TRUE(wait_until([&] { return proxy.metric("idemproxy_upstream_duration_seconds_count") == 1; }));
  proxy.terminate();
  EXPECT_TRUE(first.ends() || first.was_reset());
  mend_store();
  proxy.stop();
  EXPECT_EQ(ask(start(), keyed("k")), "201 run 1 replayed");
}

TEST_P(Shutdown, EndsEvenIfTheStoreStaysDown) {
  Proxy& proxy = start({"--shutdown-timeout", "300ms", "--store-timeout", "1s"});
  const Socket first = begin_held(proxy, keyed("k"));
  break_store();
  proxy.terminate();
  EXPECT_EQ(proxy.process().wait(), 0);
}

TEST_P(Shutdown, ServesThroughTheDelay) {
  Proxy& proxy = start({"--shutdown-delay", "1500ms"});
  proxy.terminate();
  EXPECT_TRUE(turns_unready(proxy));
  EXPECT_EQ(proxy.admin(get("/healthz")).status, 200);
  EXPECT_EQ(ask(proxy, keyed("k")), "201 run 1");
}

TEST_P(Shutdown, DoesNotWaitForIdleConnections) {
  Proxy& proxy = start({"--shutdown-timeout", "1m"});
  const Socket unused = proxy.connect();
  Socket idle = proxy.connect();
  EXPECT_EQ(gist(round_trip(idle, get("/"))), "201 run 1");
  proxy.terminate();
  EXPECT_TRUE(idle.ends());
  EXPECT_EQ(proxy.process().wait(), 0);
}

/// Clients that place orders, each once and with no retry, on whichever replicas are in rotation.
class Load {
 public:
  explicit Load(const std::array<const Proxy*, 2>& rotation) : rotation_(rotation) {
    for (std::thread& client : clients_) client = std::thread([this] { place_orders(); });
  }

  void route(std::size_t slot, const Proxy& replica) {
    const std::lock_guard lock(mutex_);
    rotation_.at(slot) = &replica;
  }

  /// The gist of each order's response. Its index is its key.
  std::vector<std::string> finish() {
    running_ = false;
    for (std::thread& client : clients_) client.join();
    return answers_;
  }

 private:
  void place_orders() {
    while (running_) {
      std::unique_lock lock(mutex_);
      const std::size_t order = answers_.size();
      answers_.emplace_back();
      Socket client = rotation_.at(order % 2)->begin(keyed(std::to_string(order)));
      lock.unlock();
      const std::string got = answer(client);
      lock.lock();
      answers_[order] = got;
    }
  }

  std::mutex mutex_;
  std::array<const Proxy*, 2> rotation_;
  std::vector<std::string> answers_;
  std::atomic<bool> running_ = true;
  std::array<std::thread, 8> clients_;
};

TEST_P(Shutdown, ARollingRestartUnderLoadLosesNothing) {
  upstream.script([](Exchange& exchange) {
    // Some requests outlast the delay, so that each replica has work to drain.
    std::this_thread::sleep_for(exchange.run % 25 == 0 ? 1200ms : 20ms);
    exchange.reply();
  });
  const Arguments options = {"--shutdown-delay", "1s"};
  std::array<Proxy*, 2> replicas = {&start(options), &start(options)};
  Load load({replicas[0], replicas[1]});
  for (std::size_t slot = 0; slot < 2; ++slot) {
    EXPECT_TRUE(upstream.wait_for_runs(upstream.runs() + 50));
    replicas[slot]->terminate();
    EXPECT_TRUE(turns_unready(*replicas[slot]));
    load.route(slot, *replicas[1 - slot]);
    replicas[slot]->stop();
    replicas[slot] = &start();
    load.route(slot, *replicas[slot]);
  }
  const std::vector<std::string> answers = load.finish();

  for (std::size_t order = 0; order < answers.size(); ++order) {
    ASSERT_EQ(ask(*replicas[0], keyed(std::to_string(order))), answers[order] + " replayed");
  }
  EXPECT_EQ(upstream.runs(), static_cast<int>(answers.size()));
  const Response unknown = records(*replicas[0], "?state=unknown");
  EXPECT_EQ(unknown.status, 200) << unknown;
  EXPECT_EQ(unknown.json("reference"), "");
}

}  // namespace
}  // namespace idemproxy::test
