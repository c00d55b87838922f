#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connection.hpp"

namespace idemproxy::store::redis {

/// One witness's view of a primary.
struct Claim {
  net::Endpoint primary;
  /// Of two claims to a bucket, the higher epoch is the newer.
  std::uint64_t epoch = 0;
  /// It is flagged as down, or a failover is in progress.
  bool doubted = false;
  /// A failover away from it is in progress.
  bool being_replaced = false;
  /// How long before it was asked the witness last heard from it. Nothing if it has no link to it.
  std::optional<Duration> silence;
};

/// What a sentinel, or a node of a cluster, knows.
struct Report {
  /// The same under each of the witness's addresses.
  std::string witness;
  /// Whether it has a vote in a failover, and how many have.
  bool votes = false;
  std::size_t voters = 0;
  std::vector<Claim> claims;
  /// One more than the place of each bucket's claim, or 0 for none.
  std::array<std::uint16_t, bucket_count> claim_numbers{};
  /// The other witnesses.
  std::vector<net::Endpoint> others;
  Instant asked_at = Instant::min();

  const Claim* claim_to(std::size_t bucket) const {
    return claim_numbers[bucket] == 0 ? nullptr : &claims[claim_numbers[bucket] - 1];
  }
};

/// These give nothing if the connection fails.
Task<std::optional<Report>> ask_sentinel(Connection& connection, const Location& location, Instant deadline);
Task<std::optional<Report>> ask_cluster_node(Connection& connection, const Location& location, Instant deadline);

}  // namespace idemproxy::store::redis
