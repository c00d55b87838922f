#include "confirmer.hpp"

namespace idemproxy::store::redis {
namespace {

/// Short, as the number of replicas that are needed may change meanwhile.
constexpr Duration wait_slice = 50ms;
constexpr Duration pause_after_failure = 20ms;

}  // namespace

Confirmer::Confirmer(const Context& context, const net::Endpoint& endpoint, Primary& primary)
    : context_(context),
      primary_(primary),
      connection_(context, endpoint),
      subject_("Replicas of Redis at " + endpoint.text()),
      work_(context.loop),
      running_(run()) {}

void Confirmer::add(Call& call) {
  call.once_confirmed = std::exchange(call.result.status, Status::uncertain);
  call.unlink();
  arrived_.push_back(call);
  call.ended.notify();
  work_.notify();
}

void Confirmer::abandon() {
  end_all(covered_, Call::Next::finished);
  end_all(arrived_, Call::Next::finished);
}

bool Confirmer::struggling() const {
  return troubled_at_ && context_.loop.now() < *troubled_at_ + context_.settings.timeout;
}

Task<> Confirmer::run() {
  for (;;) {
    while (arrived_.empty() && covered_.empty()) co_await work_.wait();
    covered_.splice(covered_.end(), arrived_);
    const bool confirmed = co_await confirm();
    note_progress(confirmed);
    if (confirmed) {
      while (!covered_.empty()) covered_.front().finish(covered_.front().once_confirmed);
    } else {
      primary_.check_again();
      co_await context_.loop.sleep(pause_after_failure);
    }
  }
}

void Confirmer::note_progress(bool confirmed) {
  if (confirmed) {
    if (std::exchange(troubled_at_, std::nullopt)) context_.journal.note(subject_, "");
  } else if (!covered_.empty() && covered_.front().deadline - context_.loop.now() < context_.settings.timeout / 2) {
    troubled_at_ = context_.loop.now();
    context_.journal.note(subject_, connection_.is_open() ? "too few confirm reservations, so new keys are refused"
                                                          : "cannot be waited for: " + connection_.error());
  }
}

Task<bool> Confirmer::connect() {
  const Instant deadline = context_.deadline();
  const bool opened = co_await connection_.open(Connection::Peer::server, deadline);
  if (!opened) co_return false;
  connection_.write("INFO", "server");
  const Reply reply = co_await connection_.expect(deadline);
  if (reply) run_id_ = ServerInfo(text_of(*reply), context_.settings).run_id;
  co_return reply != nullptr;
}

Task<bool> Confirmer::confirm() {
  if (!primary_.needs_confirming()) co_return true;
  if (!connection_.is_open()) co_await connect();
  // One name can lead to two servers, and the replicas of another one prove nothing.
  if (run_id_ != primary_.info().run_id) connection_.fail("it is another server");
  if (!connection_.is_open() || covered_.empty()) co_return false;
  if (const int replicas = primary_.replicas_needed(); replicas > 0) co_return co_await replicate(replicas);
  co_return co_await is_still_alone();
}

/// A replica that has come since the votes, or finished its copy, may have been promoted already. One that does so
/// after this is sent the reservations first.
Task<bool> Confirmer::is_still_alone() {
  const Instant deadline = context_.deadline();
  // Redis 6.2 takes one section at a time.
  connection_.write("INFO", "replication");
  connection_.write("INFO", "stats");
  const Reply replication = co_await connection_.expect(deadline);
  const Reply stats = co_await connection_.expect(deadline);
  if (!stats) co_return false;
  const ServerInfo now(concat(text_of(*replication), text_of(*stats)), context_.settings);
  const bool replica_came = now.live_replicas != 0 || now.syncs != primary_.info().syncs;
  co_return !replica_came && primary_.replicas_needed() == 0;
}

Task<bool> Confirmer::replicate(int replicas) {
  const Instant deadline = context_.deadline() + wait_slice;
  connection_.write("SET", context_.keys.marker(covered_.back().bucket), "", "PX", "1000");
  connection_.write("WAIT", std::to_string(replicas), std::to_string(wait_slice.count()));
  // Sentinel promotes a replica without telling the primary.
  const bool sentinel = context_.settings.location.type == Location::Type::sentinel;
  if (sentinel) connection_.write("INFO", "replication");
  const Reply marked = co_await connection_.receive(deadline);
  const Reply waited = co_await connection_.expect(deadline);
  bool confirmed = marked && waited && !is_error(*marked) && waited->integer >= replicas;
  if (sentinel) {
    const Reply info = co_await connection_.expect(deadline);
    if (!info || primary_.may_be_replaced(ServerInfo(text_of(*info), context_.settings).replicas)) confirmed = false;
  }
  co_return confirmed;
}

}  // namespace idemproxy::store::redis
