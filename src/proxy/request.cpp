#include "request.hpp"

#include "fingerprinting.hpp"
#include "first_run.hpp"
#include "gates.hpp"
#include "pass_through.hpp"
#include "replay.hpp"

namespace idemproxy::proxy {

namespace {

using identity::FoundKey;

/// Runs work whose time grows with the request's body.
Task<> work_on_body(Exchange& exchange, std::function<void()> work) {
  if (exchange.has_heavy_body()) return exchange.context.offload.run(exchange.context.loop, std::move(work));
  work();
  return {};
}

Refusal refusal_of(const engine::Admission& admission) {
  Refusal refusal(admission.outcome);
  if (admission.match == Match::other_target)
    refusal.particulars = "The target differs: the method, host, path, query or a fingerprinted header.";
  if (admission.match == Match::other_body) refusal.particulars = "The body differs.";
  if (admission.outcome == Outcome::response_not_stored) {
    refusal.original_status = admission.record->status;
    refusal.original_location = admission.record->location;
    refusal.external_id = admission.record->external_id;
  }
  return refusal;
}

/// A request with a key: identify, admit, then forward or replay. It gives nothing once it has answered.
Task<std::optional<Refusal>> protect(Exchange& exchange) {
  const Route& route = exchange.route;
  const Settings& settings = exchange.settings;
  engine::Engine& engine = exchange.context.engine;

  std::optional<Refusal> refusal;
  std::optional<identity::Caller> caller;
  if (route.auth_check) refusal = co_await check_auth(exchange, caller);
  if (!refusal && route.rate_burst != 0) refusal = co_await check_rate(exchange, caller);
  if (refusal) co_return refusal;
  if (!caller) caller = identity::identify_caller(exchange.head.fields, settings.tenant, route.key_from);
  if (!caller) co_return Refusal(Outcome::tenant_missing, concat("It lacks ", settings.tenant.name, "."));
  if (!exchange.client.reader.done()) refusal = co_await read_whole_body(exchange);
  if (refusal) co_return refusal;

  const identity::Request request = exchange.request();
  engine::Claim claim{
      .reference = identity::reference_of(settings.name_space, caller->tenant, exchange.key, route.scope, request),
      .proof = caller->proof,
      .key = exchange.key,
      .method = request.method,
      .path = exchange.recorded_path(),
      .observe = route.observe};
  exchange.access.reference = claim.reference;
  Fingerprinting fingerprinting(exchange, claim);
  engine::Admission admission;
  do {
    co_await work_on_body(exchange, std::ref(fingerprinting));
    admission = co_await engine.admit(claim, route.policy);
    exchange.access.store += admission.store_time;
  } while (fingerprinting.falls_short(admission));

  if (admission.outcome == Outcome::replayed && !route.observe) {
    exchange.drop_body();
    co_await replay(exchange, admission.record->response);
    co_return std::nullopt;
  }
  if (admission.outcome != Outcome::executed) co_return refusal_of(admission);

  if (route.observe) exchange.access.observed = Outcome::executed;
  FirstRun first_run(exchange);
  const engine::Run run = co_await engine.run(std::move(admission.reservation), first_run);
  exchange.access.store += run.store_time;
  if (run.status == engine::Run::Status::lease_lost) co_return Refusal(Outcome::store_unavailable);
  co_await first_run.reply();
  co_return std::nullopt;
}

bool looks_for_key(const Exchange& exchange) {
  return exchange.route.key != KeyUse::ignored &&
         std::ranges::any_of(exchange.route.methods, [&](const std::string& method) {
           return equals_ignoring_case(method, exchange.head.method);
         });
}

std::optional<Refusal> read_key(Exchange& exchange) {
  const Route& route = exchange.route;
  FoundKey found = identity::find_key(exchange.request(), route.key_from, exchange.settings.dialect);
  if (found.status == FoundKey::Status::invalid) return Refusal(Outcome::key_invalid, std::string(found.fault));
  if (found.status == FoundKey::Status::absent && route.key == KeyUse::required) {
    return Refusal(Outcome::key_required, concat("It goes in ", route.key_from.name, "."));
  }
  exchange.key = std::move(found.key);
  return std::nullopt;
}

Task<std::optional<Refusal>> read_key_in_body(Exchange& exchange) {
  std::optional<Refusal> refusal = co_await read_whole_body(exchange);
  const std::function<void()> find = [&] { refusal = read_key(exchange); };
  if (!refusal) co_await work_on_body(exchange, find);
  co_return refusal;
}

}  // namespace

Task<> answer_request(Exchange& exchange) {
  const Route& route = exchange.route;
  std::optional<Refusal> refusal;
  if (looks_for_key(exchange)) {
    if (route.key_from.place == identity::KeySource::Place::header) {
      refusal = read_key(exchange);
    } else {
      refusal = co_await read_key_in_body(exchange);
    }
  }

  if (!exchange.key.empty()) {
    refusal = co_await protect(exchange);
    if (!refusal) co_return;
  } else if (!refusal && route.rate_burst != 0) {
    const std::optional<identity::Caller> unverified;
    refusal = co_await check_rate(exchange, unverified);
  }

  if (refusal && (!route.observe || refusal->is_broken_request())) co_return refuse(exchange, *refusal);
  if (refusal) exchange.access.observed = refusal->outcome;
  co_await pass_through(exchange);
}

}  // namespace idemproxy::proxy
