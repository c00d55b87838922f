#pragma once

#include <list>
#include <optional>
#include <string>

#include "node.hpp"
#include "report.hpp"

namespace idemproxy::store::redis {

/// The sentinels, or the nodes of a cluster. It keeps asking each of them, and weighs what they say.
class Panel {
 public:
  /// `heard` is notified after each answer, and each failure to get one.
  Panel(const Context& context, Signal& heard);

  /// Asks more often for a while, starting now.
  void hurry();
  /// Takes in the witnesses that others name, and drops those that nobody names any more.
  void update_members();

  /// Whether a witness has neither answered nor failed yet.
  bool pending() const;
  /// Why no witness answers. Empty if one does.
  std::string problem() const;

  /// The claim that should replace `held`, the one that we go by, or null to keep it.
  const Claim* better_claim(std::size_t bucket, const Claim* held) const;
  /// Until when a majority's word stands that the holder of this claim is the primary, asked once it was alone.
  Instant vouched_until(std::size_t bucket, const Claim& held, const Node::Solitude& solitude) const;
  Node::FailoverNews failover_news(std::size_t bucket, const Claim& held) const;

 private:
  struct Witness {
    enum class State : std::uint8_t { pending, answering, silent };

    Witness(const Context& context, const net::Endpoint& endpoint)
        : connection(context, endpoint), urged(context.loop) {}

    Connection connection;
    State state = State::pending;
    /// The last one, kept when it falls silent.
    Report report;
    Signal urged;
    Task<> asking;
  };

  void add(const net::Endpoint& endpoint);
  Task<> keep_asking(Witness& witness);
  Task<std::optional<Report>> ask(Connection& connection);
  /// The latest time by which a majority had yet to be asked, counting those for whom `agrees` holds.
  template <class Predicate>
  std::optional<Instant> majority_asked_at(Predicate agrees) const;

  const Context& context_;
  Signal& heard_;
  std::string subject_;
  Instant hurried_until_;
  std::list<Witness> witnesses_;
};

}  // namespace idemproxy::store::redis
