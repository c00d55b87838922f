#include "topology.hpp"

#include <algorithm>

namespace idemproxy::store::redis {

Topology::Topology(const Context& context) : context_(context), heard_(context.loop), doubts_(context.loop) {
  const Location& location = context.settings.location;
  if (location.type == Location::Type::redis) {
    owners_.fill({.node = &node_at(location.hosts.front())});
    return;
  }
  following_reports_ = follow_reports();
  following_doubts_ = follow_doubts();
  panel_.emplace(context, heard_);
}

Node& Topology::node_at(const net::Endpoint& endpoint) {
  const auto known = std::ranges::find(nodes_, endpoint, &Node::endpoint);
  return known != nodes_.end() ? *known : nodes_.emplace_back(context_, endpoint, doubts_);
}

bool Topology::submit(Call& call) {
  if (!panel_) return nodes_.front().submit(call);
  call.asking = call.next == Call::Next::ask;
  if (context_.clustered() && (call.asking || call.next == Call::Next::moved)) {
    if (!call.asking) doubts_.notify();
    // The map follows once the panel has been asked again.
    return node_at(call.redirect).submit(call);
  }
  if (Node* node = owners_[call.bucket].node) return node->submit(call);
  if (panel_->pending()) {
    waiting_.push_back(call);
  } else {
    call.finish(Status::refused);
  }
  return false;
}

bool Topology::settling() const {
  return std::ranges::any_of(owners_, [&](const Owner& owner) {
    return owner.node != nullptr ? owner.node->state() == Node::State::connecting : panel_->pending();
  });
}

std::string Topology::why_unserved() const {
  const std::string problem = panel_->problem();
  return problem.empty() ? "some of the cluster's slots have no primary" : problem;
}

Task<> Topology::follow_doubts() {
  for (;;) {
    co_await doubts_.wait();
    panel_->hurry();
  }
}

Task<> Topology::follow_reports() {
  for (;;) {
    co_await heard_.wait();
    panel_->update_members();
    for (std::size_t bucket = 0; bucket < bucket_count; ++bucket) {
      const Owner& owner = owners_[bucket];
      const Claim* better = panel_->better_claim(bucket, owner.node != nullptr ? &owner.claim : nullptr);
      if (better != nullptr && may_follow(owner, *better)) assign(bucket, *better);
    }
    review_nodes();
    end_all(waiting_, Call::Next::again);
  }
}

/// A replaced primary that sentinels still name takes writes, so only the loss of ours sends us to an older claim.
bool Topology::may_follow(const Owner& owner, const Claim& claim) const {
  return owner.node == nullptr || claim.epoch > owner.claim.epoch || claim.primary == owner.claim.primary ||
         context_.clustered() || owner.node->state() == Node::State::down;
}

void Topology::assign(std::size_t bucket, const Claim& claim) {
  Node* const before = owners_[bucket].node;
  owners_[bucket] = {.node = &node_at(claim.primary), .claim = claim};
  if (before == nullptr || before == owners_[bucket].node) return;
  before->return_waiting();
  if (!context_.clustered()) {
    context_.journal.note("Redis Sentinel's primary", "now " + claim.primary.text(), telemetry::Level::warn);
  }
}

void Topology::review_nodes() {
  const Instant now = context_.loop.now();
  nodes_.remove_if([&](Node& node) {
    const auto owner = std::ranges::find(owners_, &node, &Owner::node);
    const bool serves = owner != owners_.end();
    const auto bucket = static_cast<std::size_t>(owner - owners_.begin());
    const bool alone = serves && node.solitude().since != never;
    node.allow_alone_until(alone ? panel_->vouched_until(bucket, owner->claim, node.solitude()) : Instant::min());
    if (serves) node.note_failover_news(panel_->failover_news(bucket, owner->claim));
    // A cluster's node may be taking slots over, and redirects what is not its own. A replaced primary does not.
    if (serves || (context_.clustered() && now < node.last_used() + context_.settings.timeout)) return false;
    node.abandon();
    return true;
  });
}

}  // namespace idemproxy::store::redis
