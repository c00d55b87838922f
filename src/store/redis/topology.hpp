#pragma once

#include <array>
#include <list>
#include <optional>
#include <string>

#include "node.hpp"
#include "panel.hpp"

namespace idemproxy::store::redis {

/// Which node serves each bucket: the one of the URL, or the one that the panel's newest claim names.
class Topology {
 public:
  explicit Topology(const Context& context);

  /// Routes the call, following the redirection that it last met. As `Node::submit`.
  bool submit(Call& call);

  /// Whether a first attempt to find or reach a node is under way.
  bool settling() const;
  /// Null for a bucket that nobody is known to serve.
  const Node* node_of(std::size_t bucket) const { return owners_[bucket].node; }
  std::string why_unserved() const;

 private:
  struct Owner {
    Node* node = nullptr;
    Claim claim;
  };

  Task<> follow_reports();
  Task<> follow_doubts();
  bool may_follow(const Owner& owner, const Claim& claim) const;
  void assign(std::size_t bucket, const Claim& claim);
  void review_nodes();
  Node& node_at(const net::Endpoint& endpoint);

  const Context& context_;
  Signal heard_;
  Signal doubts_;
  std::list<Node> nodes_;
  std::array<Owner, bucket_count> owners_;
  /// Calls that wait for the first report.
  Calls waiting_;
  std::optional<Panel> panel_;
  Task<> following_reports_;
  Task<> following_doubts_;
};

}  // namespace idemproxy::store::redis
