#include "idemproxy/net/loop.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <mutex>

namespace idemproxy::net {

namespace asio = boost::asio;

struct Loop::Impl {
  // Only this thread touches the sockets, so Asio need not lock each one.
  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
  asio::steady_timer alarm{context};
  std::optional<asio::signal_set> signals;
  std::function<void(int)> signal_handler;
  std::function<bool()> finished;

  void await_signal(Loop& loop) {
    signals->async_wait([this, &loop](const boost::system::error_code& error, int number) {
      if (error) return;
      await_signal(loop);
      signal_handler(number);
      loop.end_event();
    });
  }
};

Loop::Loop() : impl_(std::make_unique<Impl>()) {}

Loop::~Loop() = default;

asio::io_context& Loop::context() { return impl_->context; }

void Loop::post(std::function<void()> work) {
  asio::post(impl_->context, [this, work = std::move(work)] {
    work();
    end_event();
  });
}

void Loop::on_signals(std::initializer_list<int> numbers, std::function<void(int)> handler) {
  impl_->signals.emplace(impl_->context);
  for (const int number : numbers) impl_->signals->add(number);
  impl_->signal_handler = std::move(handler);
  impl_->await_signal(*this);
}

void Loop::end_event() {
  run_ready();
  event_time_ = never;
  if (impl_->finished()) impl_->context.stop();
}

void Loop::run_until(std::function<bool()> finished) {
  impl_->finished = std::move(finished);
  impl_->context.restart();
  end_event();
  impl_->context.run();
}

void Loop::set_alarm(Instant when) {
  impl_->alarm.expires_at(when);
  impl_->alarm.async_wait([this](const boost::system::error_code& error) {
    if (error) return;
    run_due();
    end_event();
  });
}

void Loop::request_turn_end() {
  asio::post(impl_->context, [this] {
    run_deferred();
    end_event();
  });
}

struct Offload::Impl {
  asio::thread_pool pool{1};
};

namespace {

struct OffloadedJob {
  /// Held while the work runs.
  std::mutex mutex;
  std::function<void()> work;
  std::exception_ptr failure;
  Signal* finished = nullptr;
};

struct WithdrawJob {
  void operator()(OffloadedJob* job) const {
    const std::lock_guard lock(job->mutex);
    job->work = nullptr;
    job->finished = nullptr;
  }
};

void start_job(asio::thread_pool& pool, Loop& loop, const std::shared_ptr<OffloadedJob>& job) {
  asio::post(pool, [&loop, job] {
    const std::lock_guard lock(job->mutex);
    if (!job->work) return;
    try {
      job->work();
    } catch (...) {
      job->failure = std::current_exception();
    }
    loop.post([job] {
      if (job->finished != nullptr) job->finished->notify();
    });
  });
}

}  // namespace

Offload::Offload() : impl_(std::make_unique<Impl>()) {}

Offload::~Offload() = default;

Task<> Offload::run(Loop& loop, std::function<void()> work) {
  Signal finished(loop);
  const auto job = std::make_shared<OffloadedJob>();
  job->work = std::move(work);
  job->finished = &finished;
  const std::unique_ptr<OffloadedJob, WithdrawJob> withdraw_on_exit(job.get());
  start_job(impl_->pool, loop, job);
  co_await finished.wait();
  if (job->failure) std::rethrow_exception(job->failure);
}

}  // namespace idemproxy::net
