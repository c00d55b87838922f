#include "idemproxy/core/text.hpp"
#include "report.hpp"

namespace idemproxy::store::redis {
namespace {

/// From an array of names and values in turn.
std::string_view sentinel_field(const redisReply& fields, std::string_view name) {
  for (auto items = items_of(fields); items.size() >= 2; items = items.subspan(2)) {
    if (text_of(*items[0]) == name) return text_of(*items[1]);
  }
  return {};
}

std::uint32_t sentinel_number(const redisReply& fields, std::string_view name) {
  return parse_number<std::uint32_t>(sentinel_field(fields, name)).value_or(0);
}

net::Endpoint endpoint_from(std::string_view host, std::string_view port) {
  return {.host = std::string(host), .port = parse_number<std::uint16_t>(port).value_or(0)};
}

Claim claim_from(const redisReply& primary, const redisReply& address) {
  const std::string_view flags = sentinel_field(primary, "flags");
  Claim claim{.primary = endpoint_from(text_of(*address.element[0]), text_of(*address.element[1])),
              .epoch = sentinel_number(primary, "config-epoch")};
  // The leader of a failover names the new primary, but has only the old one's flags until every replica has resynced.
  if (claim.primary != endpoint_from(sentinel_field(primary, "ip"), sentinel_field(primary, "port"))) return claim;
  claim.being_replaced = list_contains(flags, "failover_in_progress");
  claim.doubted = claim.being_replaced || list_contains(flags, "s_down") || list_contains(flags, "o_down");
  if (!list_contains(flags, "disconnected")) claim.silence = Duration(sentinel_number(primary, "last-ok-ping-reply"));
  return claim;
}

}  // namespace

Task<std::optional<Report>> ask_sentinel(Connection& connection, const Location& location, Instant deadline) {
  // In a failover, MASTER gives the new epoch with the old address. Asked last, the address is never the older one.
  connection.write("SENTINEL", "MASTER", location.primary_name);
  connection.write("SENTINEL", "GET-MASTER-ADDR-BY-NAME", location.primary_name);
  connection.write("SENTINEL", "SENTINELS", location.primary_name);
  connection.write("SENTINEL", "MYID");
  const Reply primary = co_await connection.expect(deadline);
  const Reply address = co_await connection.expect(deadline);
  const Reply others = co_await connection.expect(deadline);
  const Reply id = co_await connection.expect(deadline);
  if (id && address->elements != 2) connection.fail("it does not know the primary");
  if (!connection.is_open()) co_return std::nullopt;

  Report report;
  report.witness = text_of(*id);
  report.votes = true;
  // Sentinels that have just started have not yet met.
  report.voters = std::max(others->elements + 1, location.hosts.size());
  report.claims.push_back(claim_from(*primary, *address));
  report.claim_numbers.fill(1);
  for (const redisReply* other : items_of(*others)) {
    report.others.push_back(endpoint_from(sentinel_field(*other, "ip"), sentinel_field(*other, "port")));
  }
  co_return report;
}

}  // namespace idemproxy::store::redis
