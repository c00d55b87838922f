#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "idemproxy/async/scheduler.hpp"
#include "idemproxy/async/task.hpp"

namespace boost::asio {
class io_context;
}

namespace idemproxy::net {

/// One thread's event loop. It must outlive every stream, dialer and task that uses it.
class Loop final : public Scheduler {
 public:
  Loop();
  ~Loop() override;

  Instant now() const override { return std::chrono::steady_clock::now(); }
  WallTime wall_time() const override { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

  /// The clock is read once for each event. Good for time-outs and metrics, but not for what must notice a pause.
  Instant event_time() { return event_time_ != never ? event_time_ : event_time_ = now(); }

  /// Handles events until the task is done, and gives its result.
  template <class Value>
  Value run(Task<Value> task) {
    run_until([&] { return task.done(); });
    return task.result();
  }

  /// Runs `work` on the loop's thread. The only member that other threads may call.
  void post(std::function<void()> work);

  /// Calls `handler` on the loop's thread each time that the process gets one of these signals.
  void on_signals(std::initializer_list<int> numbers, std::function<void(int)> handler);

  /// Resumes what an event has made ready. Each Asio handler ends with it.
  void end_event();

  boost::asio::io_context& context();

 private:
  struct Impl;

  void run_until(std::function<bool()> finished);
  void set_alarm(Instant when) override;
  void request_turn_end() override;

  std::unique_ptr<Impl> impl_;
  Instant event_time_ = never;
};

/// A thread for work that would hold up a loop. It must be destroyed before the loops that use it.
class Offload {
 public:
  Offload();
  ~Offload();

  /// Cancelling the task while `work` runs blocks until it returns, so `work` may refer to the caller's variables.
  Task<> run(Loop& loop, std::function<void()> work);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace idemproxy::net
