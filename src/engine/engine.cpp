#include "idemproxy/engine/engine.hpp"

#include "idemproxy/core/text.hpp"
#include "idemproxy/engine/random.hpp"
#include "idemproxy/engine/reconciler.hpp"
#include "idemproxy/telemetry/log.hpp"
#include "record_steps.hpp"

namespace idemproxy::engine {

/// What one admission carries from one look at the store to the next.
struct Engine::Admitting {
  const Claim& claim;
  const Policy& policy;
  Admission admission;
  Budget::Share in_flight;
  /// Without a place in `max_in_flight`, a request can be replayed, but can neither run nor wait.
  bool has_place = false;
  /// The bytes of the unknown record, in `admission`, that the next reservation is to take over.
  std::string overtaken;

  store::Kind kind() const { return claim.observe ? store::Kind::observation : store::Kind::record; }

  std::unique_ptr<Attempt> new_attempt(const Context& context) {
    auto attempt = std::make_unique<Attempt>();
    attempt->kind = kind();
    attempt->reference = claim.reference;
    attempt->may_be_overtaken = policy.retry_unknown;
    attempt->leased_at = context.scheduler.event_time();
    Record& record = attempt->record;
    record.attempt = random_id();
    record.proof = claim.proof;
    record.fingerprint = claim.fingerprint;
    record.key = claim.key;
    record.method = claim.method;
    record.path = claim.path;
    record.started_at = context.scheduler.wall_time();
    record.route = policy.route;
    record.lease = context.lease;
    record.retention = policy.retention;
    if (!overtaken.empty()) take_over(record, *admission.record);
    return attempt;
  }

  Admission end(Outcome outcome) {
    admission.outcome = outcome;
    return std::move(admission);
  }
};

namespace {

/// Null, and logged, if it cannot be read.
std::unique_ptr<Record> decoded(const Codec& codec, const Id& reference, const store::Result& held) {
  if (std::optional<Record> record = codec.decode_at(held.now, reference, held.value))
    return std::make_unique<Record>(std::move(*record));
  telemetry::log(telemetry::Level::error, concat("the record ", reference.hex(),
                                                 " cannot be read: it is damaged, of a newer format, or encrypted "
                                                 "with a key that is not in encryption_keys"));
  return nullptr;
}

}  // namespace

Reservation& Reservation::operator=(Reservation&& other) noexcept {
  std::swap(engine_, other.engine_);
  std::swap(attempt_, other.attempt_);
  return *this;
}

Reservation::~Reservation() {
  if (attempt_) engine_->abandon(std::move(attempt_));
}

Engine::Engine(const Context& context)
    : context_(context), leases_(context_), waiters_(context_), settler_(context_, waiters_) {}

void Engine::abandon(std::unique_ptr<Attempt> attempt) {
  leases_.remove(*attempt);
  settler_.save_in_background(std::move(attempt));
}

Task<store::Result> Engine::reserve_or_read(Admitting& admitting) {
  const Claim& claim = admitting.claim;
  const Instant start = context_.scheduler.event_time();
  Reservation reservation;
  store::Step step{.kind = admitting.kind(), .id = claim.reference};
  if (admitting.has_place && (claim.fingerprint.meaning || !admitting.overtaken.empty())) {
    reservation.engine_ = this;
    reservation.attempt_ = admitting.new_attempt(context_);
    reservation.attempt_->unconfirmed = true;
    step =
        open_record_step(context_.codec, *reservation.attempt_, store::Action::reserve, reservation.attempt_->record);
    if (!admitting.overtaken.empty()) step.expected = std::exchange(admitting.overtaken, {});
  }

  store::Result result = co_await context_.store.apply(std::move(step));
  admitting.admission.store_time += context_.note_store_wait(start, result);
  if (!reservation.attempt_) co_return result;

  Attempt& attempt = *reservation.attempt_;
  if (result.changed() || result.status == store::Status::uncertain) {
    // An uncertain one is dropped here, and so released in the background.
    attempt.in_flight = std::move(admitting.in_flight);
    attempt.unconfirmed = !result.changed();
    if (result.status == store::Status::created) attempt.record.earlier.clear();
    if (result.changed()) {
      leases_.add(attempt);
      admitting.admission.reservation = std::move(reservation);
    }
  } else {
    reservation.attempt_.reset();
  }
  co_return result;
}

Task<Admission> Engine::admit(const Claim& claim, const Policy& policy) {
  Admitting admitting{.claim = claim, .policy = policy, .in_flight = Budget::Share(context_.in_flight)};
  admitting.has_place = admitting.in_flight.grow(1);
  Admission& admission = admitting.admission;
  std::optional<Instant> wait_until;
  bool may_reconcile = policy.reconcile && !claim.observe;
  std::optional<store::Result> seen;

  while (true) {
    if (!seen || seen->status == store::Status::absent) seen = co_await reserve_or_read(admitting);
    store::Result result = std::move(*seen);
    seen.reset();
    if (result.changed()) co_return admitting.end(Outcome::executed);
    if (result.failed()) co_return admitting.end(Outcome::store_unavailable);
    if (result.status == store::Status::absent) {
      if (admitting.has_place) admission.match = Match::needs_meaning;
      co_return admitting.end(Outcome::overloaded);
    }

    admission.record = decoded(context_.codec, claim.reference, result);
    if (!admission.record) co_return admitting.end(Outcome::store_unavailable);
    const Record& record = *admission.record;
    admission.match = compare(record, claim.proof, claim.fingerprint);
    if (admission.match == Match::other_caller) co_return admitting.end(Outcome::credentials_changed);
    if (admission.match != Match::same) co_return admitting.end(Outcome::conflict);

    if (record.state == State::completed) {
      admission.outcome =
          record.keeping == Keeping::none && !claim.observe ? Outcome::response_not_stored : Outcome::replayed;
      if (record.keeping == Keeping::apart) co_await load_response(admission);
      if (admission.outcome == Outcome::replayed) context_.recorder.replay_age.observe(result.now - record.written_at);
      co_return std::move(admission);
    }

    if (record.state == State::in_progress) {
      if (claim.observe || policy.wait == 0s) co_return admitting.end(Outcome::in_progress);
      if (!admitting.has_place) co_return admitting.end(Outcome::overloaded);
      if (!wait_until) wait_until = context_.scheduler.now() + policy.wait;
      seen = co_await waiters_.await_end(claim.reference, *wait_until);
      if (!seen) co_return admitting.end(Outcome::in_progress);
      continue;
    }

    if (!admitting.has_place) co_return admitting.end(Outcome::outcome_unknown);
    if (std::exchange(may_reconcile, false)) {
      const bool has_verdict = co_await reconcile(context_, *policy.reconcile, claim.reference, record);
      if (has_verdict) continue;
    }
    if (!policy.retry_unknown) co_return admitting.end(Outcome::outcome_unknown);
    admitting.overtaken = std::move(result.value);
  }
}

Task<> Engine::load_response(Admission& admission) {
  Record& record = *admission.record;
  admission.memory = Budget::Share(context_.buffers);
  if (!admission.memory.grow(std::min(record.response_size, context_.buffers.largest_share()))) {
    admission.outcome = Outcome::overloaded;
    co_return;
  }
  const Instant start = context_.scheduler.event_time();
  store::Step read{.kind = store::Kind::response, .id = record.response_id};
  const store::Result result = co_await context_.store.apply(std::move(read));
  admission.store_time += context_.note_store_wait(start, result);
  if (std::optional<StoredResponse> response = context_.codec.decode_response(record.response_id, result.value)) {
    record.response = std::move(*response);
  } else {
    admission.outcome =
        result.status == store::Status::absent ? Outcome::response_not_stored : Outcome::store_unavailable;
  }
}

Task<Run> Engine::run(Reservation reservation, Forwarder& forwarder) {
  Attempt& attempt = *reservation.attempt_;
  Run run;
  // A pause since the reservation may have let the lease lapse, and a verdict free the key.
  for (int renewals = 0;; ++renewals) {
    const bool connected = co_await forwarder.connect();
    if (!connected) run.status = Run::Status::unreachable;
    if (!connected || attempt.kind == store::Kind::observation || leases_.is_fresh(attempt)) break;
    bool renewed = false;
    if (renewals < 2) renewed = co_await leases_.renew(attempt);
    if (!renewed) {
      run.status = Run::Status::lease_lost;
      co_return run;
    }
  }

  if (run.status == Run::Status::sent) {
    attempt.ending.disposition = Disposition::unknown;
    attempt.ending.cause = Cause::shutdown;
    attempt.ending = co_await forwarder.exchange(attempt.reference, attempt.record.attempt);
  }

  // No renewal may follow the ending to the store.
  leases_.remove(attempt);
  const bool saved = co_await settler_.save(attempt);
  run.store_time = attempt.store_time;
  std::unique_ptr<Attempt> ended = std::move(reservation.attempt_);
  if (!saved) settler_.save_in_background(std::move(ended));
  co_return run;
}

}  // namespace idemproxy::engine
