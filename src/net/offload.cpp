#include "idemproxy/net/offload.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <mutex>

namespace idemproxy::net {

struct Offload::Impl {
  boost::asio::thread_pool pool{1};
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

void start_job(Offload& offload, Loop& loop, const std::shared_ptr<OffloadedJob>& job) {
  offload.start([&loop, job] {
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

void Offload::start(std::function<void()> work) { boost::asio::post(impl_->pool, std::move(work)); }

Task<> Offload::run(Loop& loop, std::function<void()> work) {
  Signal finished(loop);
  const auto job = std::make_shared<OffloadedJob>();
  job->work = std::move(work);
  job->finished = &finished;
  const std::unique_ptr<OffloadedJob, WithdrawJob> withdraw_on_exit(job.get());
  start_job(*this, loop, job);
  co_await finished.wait();
  if (job->failure) std::rethrow_exception(job->failure);
}

}  // namespace idemproxy::net
