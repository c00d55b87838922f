#include "redis_store.hpp"

#include <set>

#include "idemproxy/core/text.hpp"
#include "topology.hpp"

namespace idemproxy::store::redis {
namespace {

constexpr Duration retry_pause = 20ms;
constexpr int tries_without_pause = 3;

class RedisStore final : public Store {
 public:
  explicit RedisStore(Context context) : context_(std::move(context)), topology_(context_) {}

  Task<Result> apply(Step step) override {
    const Instant now = context_.loop.now();
    Call call(context_.loop, bucket_of(step.id), now + context_.settings.timeout);
    call.step = &step;
    call.queued_at = now;
    if (topology_.submit(call)) co_await call.ended.wait();
    if (call.is_linked() || call.next != Call::Next::finished) co_await see_through(call);
    co_return std::move(call.result);
  }

  Task<std::optional<Page>> list_open(std::optional<Id> after, std::size_t limit) override {
    const Instant deadline = context_.deadline();
    // One more than the limit shows whether there is a next page.
    const std::size_t wanted = std::clamp<std::size_t>(limit, 1, UINT32_MAX) + 1;
    Page page;
    std::size_t bucket = after ? bucket_of(*after) : 0;
    for (const std::size_t first = bucket; bucket < bucket_count && page.entries.size() < wanted;) {
      // Ids are hashes, so the buckets read so far tell how many more will fill the page.
      const std::size_t missing = wanted - page.entries.size();
      const std::size_t width = 1 + missing * (bucket - first) / (page.entries.size() + 1);
      std::vector<Task<std::optional<Page>>> parts;
      for (; parts.size() < width && bucket < bucket_count; ++bucket) {
        parts.push_back(list_bucket(bucket, std::exchange(after, {}), missing, deadline));
      }
      for (std::size_t i = 0; i < parts.size() && page.entries.size() < wanted; ++i) {
        std::optional<Page> part = co_await parts[i];
        if (!part) co_return std::nullopt;
        page.now = std::max(page.now, part->now);
        std::ranges::move(part->entries, std::back_inserter(page.entries));
      }
    }
    if (page.entries.size() >= wanted) {
      page.entries.resize(wanted - 1);
      page.next = page.entries.back().id;
    }
    co_return page;
  }

  Task<Health> health() override {
    const Instant deadline = context_.deadline();
    while (topology_.settling() && context_.loop.now() < deadline) co_await context_.loop.sleep(2ms);
    // INFO does not tell whether this user may run the script.
    for (const std::size_t bucket : bucket_of_each_node()) {
      const Node* node = topology_.node_of(bucket);
      if (node == nullptr || node->state() != Node::State::up || node->proven()) continue;
      Call call(context_.loop, bucket, deadline);
      Step probe;
      probe.id.bytes[0] = static_cast<unsigned char>(bucket);
      call.step = &probe;
      call.next = Call::Next::again;
      co_await see_through(call);
    }
    co_return known_health();
  }

 private:
  /// The slow path: waits with a timer of its own, and submits the call for as long as it was not applied.
  Task<> see_through(Call& call) {
    net::Loop& loop = context_.loop;
    for (int tries = 0;; ++tries) {
      while (call.is_linked() && loop.now() < call.deadline) co_await call.ended.wait(call.deadline);
      if (call.is_linked() || call.next == Call::Next::finished) co_return;
      call.result.status = Status::refused;
      // An index that has moved ahead of its records would take them for expired, so a scan follows no ASK.
      if (call.next == Call::Next::ask && call.scan != nullptr) call.next = Call::Next::again_later;
      // While a slot moves, a call runs only where all of its keys are.
      call.alone = call.alone || call.next == Call::Next::ask || call.next == Call::Next::again_later;
      if (call.next == Call::Next::again_later || tries >= tries_without_pause) {
        co_await call.ended.wait(std::min(loop.now() + retry_pause, call.deadline));
      }
      call.queued_at = loop.now();
      if (call.queued_at >= call.deadline) co_return;
      topology_.submit(call);
    }
  }

  Task<std::optional<Page>> list_bucket(std::size_t bucket, std::optional<Id> after, std::size_t wanted,
                                        Instant deadline) {
    Scan scan;
    if (after) scan.after = context_.keys.name(Kind::record, *after);
    Page page;
    do {
      scan.wanted = wanted - scan.entries.size();
      Call call(context_.loop, bucket, deadline);
      call.scan = &scan;
      call.alone = true;
      call.next = Call::Next::again;
      co_await see_through(call);
      if (call.result.failed()) co_return std::nullopt;
      page.now = call.result.now;
    } while (!scan.after.empty() && scan.entries.size() < wanted);
    page.entries = std::move(scan.entries);
    co_return page;
  }

  std::vector<std::size_t> bucket_of_each_node() const {
    std::vector<std::size_t> buckets;
    std::set<const Node*> seen;
    for (std::size_t bucket = 0; bucket < bucket_count; ++bucket) {
      if (seen.insert(topology_.node_of(bucket)).second) buckets.push_back(bucket);
    }
    return buckets;
  }

  Health known_health() const {
    Health health;
    for (const std::size_t bucket : bucket_of_each_node()) {
      const Node* node = topology_.node_of(bucket);
      std::string problem = node == nullptr ? topology_.why_unserved() : node->problem();
      if (node != nullptr && !problem.empty()) problem = concat(node->name(), ": ", problem);
      if (!problem.empty()) append(health.problem, health.problem.empty() ? "" : "; ", problem);
      if (node == nullptr || node->state() != Node::State::up) continue;
      health.unsafe = health.unsafe || !node->info().unsafe.empty();
      for (const std::string& warning : {node->info().not_durable, node->info().full}) {
        if (!warning.empty()) health.warnings.push_back(concat(node->name(), ": ", warning));
      }
    }
    health.usable = health.problem.empty();
    return health;
  }

  Context context_;
  Topology topology_;
};

class RedisBackend final : public Backend {
 public:
  explicit RedisBackend(const Settings& settings)
      : settings_(settings),
        keys_(settings.name_space),
        tls_(settings.location.tls ? net::client_tls(settings.ca_file) : nullptr) {}

  std::unique_ptr<Store> attach(net::Loop& loop) override {
    return std::make_unique<RedisStore>(
        Context{.loop = loop, .settings = settings_, .keys = keys_, .tls = tls_, .journal = journal_});
  }

 private:
  Settings settings_;
  Keys keys_;
  net::TlsContext tls_;
  Journal journal_;
};

}  // namespace

std::unique_ptr<Backend> open(const Settings& settings) { return std::make_unique<RedisBackend>(settings); }

}  // namespace idemproxy::store::redis
