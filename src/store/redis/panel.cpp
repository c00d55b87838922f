#include "panel.hpp"

#include <map>

#include "idemproxy/core/text.hpp"

namespace idemproxy::store::redis {
namespace {

constexpr Duration shortest_interval = 50ms;
constexpr Duration brisk_interval = 250ms;
/// For a cluster at peace, whose reports are long and whose nodes redirect us anyway.
constexpr Duration calm_interval = 1s;
constexpr Duration hurry_lasts = 2s;
constexpr Duration answer_patience = 1s;

constexpr Duration vote_lasts = 1s;
constexpr Duration objection_lasts = 2s;
/// Sentinels ping each second. This is less than it takes for a replica to stop counting as live.
constexpr Duration longest_silence = 2s;
constexpr std::size_t most_witnesses = 256;

/// A witness that has not heard from the primary since it lost its replica may be about to replace it.
bool confirms(const Report& report, std::size_t bucket, const Claim& held, const Node::Solitude& solitude) {
  const Claim* claim = report.claim_to(bucket);
  if (claim == nullptr || claim->primary != held.primary) return false;
  if (!claim->silence || *claim->silence > longest_silence) return false;
  return !solitude.had_replica || report.asked_at - *claim->silence > solitude.since;
}

bool objects(const Report& report, std::size_t bucket, const Claim& held) {
  const Claim* claim = report.claim_to(bucket);
  return claim != nullptr && (claim->doubted || claim->epoch > held.epoch);
}

}  // namespace

Panel::Panel(const Context& context, Signal& heard)
    : context_(context), heard_(heard), subject_(context.clustered() ? "Redis Cluster" : "Redis Sentinel") {
  for (const net::Endpoint& endpoint : context.settings.location.hosts) add(endpoint);
}

void Panel::add(const net::Endpoint& endpoint) {
  const auto address = [](const Witness& witness) -> const net::Endpoint& { return witness.connection.endpoint(); };
  if (witnesses_.size() >= most_witnesses || std::ranges::count(witnesses_, endpoint, address) != 0) return;
  Witness& witness = witnesses_.emplace_back(context_, endpoint);
  witness.asking = keep_asking(witness);
}

void Panel::update_members() {
  if (!pending()) context_.journal.note(subject_, problem());
  // With nobody to name them, those that we know are all that we have.
  if (!problem().empty()) return;
  std::vector<net::Endpoint> named = context_.settings.location.hosts;
  for (const Witness& witness : witnesses_) {
    if (witness.state != Witness::State::answering) continue;
    for (const net::Endpoint& other : witness.report.others) {
      if (std::ranges::find(named, other) == named.end()) named.push_back(other);
    }
  }
  // The only one that answers is named by nobody.
  const bool several = std::ranges::count(witnesses_, Witness::State::answering, &Witness::state) > 1;
  witnesses_.remove_if([&](const Witness& witness) {
    return (several || witness.state != Witness::State::answering) &&
           std::ranges::find(named, witness.connection.endpoint()) == named.end();
  });
  for (const net::Endpoint& endpoint : named) add(endpoint);
}

void Panel::hurry() {
  hurried_until_ = context_.loop.now() + hurry_lasts;
  for (Witness& witness : witnesses_) witness.urged.notify();
}

Task<> Panel::keep_asking(Witness& witness) {
  for (;;) {
    const Instant asked_at = context_.loop.now();
    std::optional<Report> report = co_await ask(witness.connection);
    witness.state = report ? Witness::State::answering : Witness::State::silent;
    if (report) {
      witness.report = std::move(*report);
      witness.report.asked_at = asked_at;
    }
    heard_.notify();
    co_await context_.loop.sleep(shortest_interval);
    const bool urged_meanwhile = hurried_until_ - hurry_lasts > asked_at;
    const Duration interval = context_.clustered() && asked_at > hurried_until_ ? calm_interval : brisk_interval;
    if (!urged_meanwhile) co_await witness.urged.wait(asked_at + interval);
  }
}

Task<std::optional<Report>> Panel::ask(Connection& connection) {
  const Settings& settings = context_.settings;
  const auto peer = context_.clustered() ? Connection::Peer::server : Connection::Peer::sentinel;
  const auto ask_one = context_.clustered() ? ask_cluster_node : ask_sentinel;
  if (!connection.is_open()) co_await connection.open(peer, context_.deadline());
  const Instant deadline = context_.loop.now() + std::min(settings.timeout, answer_patience);
  co_return co_await ask_one(connection, settings.location, deadline);
}

bool Panel::pending() const { return std::ranges::count(witnesses_, Witness::State::pending, &Witness::state) != 0; }

std::string Panel::problem() const {
  if (std::ranges::count(witnesses_, Witness::State::answering, &Witness::state) != 0) return {};
  std::string text = context_.clustered() ? "no node tells who serves the slots" : "no sentinel names the primary";
  for (const Witness& witness : witnesses_) {
    const bool silent = witness.state == Witness::State::silent;
    append(text, "; ", witness.connection.endpoint().text(), ": ", silent ? witness.connection.error() : "no answer");
  }
  return text;
}

template <class Predicate>
std::optional<Instant> Panel::majority_asked_at(Predicate agrees) const {
  std::size_t voters = 0;
  std::map<std::string_view, Instant> votes;
  for (const Witness& witness : witnesses_) {
    if (witness.state != Witness::State::answering) continue;
    const Report& report = witness.report;
    voters = std::max(voters, report.voters);
    if (report.votes && agrees(report)) votes[report.witness] = report.asked_at;
  }
  if (votes.size() <= voters / 2) return std::nullopt;
  std::vector<Instant> times;
  times.reserve(votes.size());
  for (const auto& vote : votes) times.push_back(vote.second);
  std::ranges::sort(times, std::greater());
  return times[voters / 2];
}

const Claim* Panel::better_claim(std::size_t bucket, const Claim* held) const {
  const Claim* newest = nullptr;
  bool supported = false;
  for (const Witness& witness : witnesses_) {
    const Claim* claim = witness.state == Witness::State::answering ? witness.report.claim_to(bucket) : nullptr;
    if (claim == nullptr) continue;
    if (newest == nullptr || claim->epoch > newest->epoch) newest = claim;
    supported = supported || (held != nullptr && claim->primary == held->primary);
  }
  if (newest == nullptr || held == nullptr || newest->epoch > held->epoch) return newest;
  if (supported && newest->epoch == held->epoch) return nullptr;
  // Epochs start again where witnesses are set up anew. A few that lag behind must not take us back.
  return majority_asked_at([](const Report&) { return true; }) ? newest : nullptr;
}

Node::FailoverNews Panel::failover_news(std::size_t bucket, const Claim& held) const {
  Node::FailoverNews news;
  for (const Witness& witness : witnesses_) {
    if (witness.state == Witness::State::silent) continue;
    const Claim* claim = witness.report.claim_to(bucket);
    if (claim != nullptr && claim->primary == held.primary && claim->being_replaced) news.in_progress = true;
    news.as_of = std::min(news.as_of, witness.report.asked_at);
  }
  return news;
}

Instant Panel::vouched_until(std::size_t bucket, const Claim& held, const Node::Solitude& solitude) const {
  const Instant now = context_.loop.now();
  for (const Witness& witness : witnesses_) {
    const Report& report = witness.report;
    const bool silent = witness.state == Witness::State::silent;
    // At first only the leader knows of a failover, so each one that answers at all must have been heard again.
    if (!silent && report.asked_at <= solitude.since) return Instant::min();
    if (objects(report, bucket, held) && (!silent || now < report.asked_at + objection_lasts)) return Instant::min();
  }
  const std::optional<Instant> asked_at =
      majority_asked_at([&](const Report& report) { return confirms(report, bucket, held, solitude); });
  return asked_at ? *asked_at + vote_lasts : Instant::min();
}

}  // namespace idemproxy::store::redis
