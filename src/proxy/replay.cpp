#include "replay.hpp"

#include "idemproxy/http/format.hpp"
#include "idemproxy/http/gzip.hpp"

namespace idemproxy::proxy {

namespace {

/// The stored headers, less those that describe the packed bytes.
void append_unpacked_fields(std::string& out, std::string_view lines) {
  while (!lines.empty()) {
    const std::string_view line = take_until(lines, '\n');
    const Field field{.name = line.substr(0, line.find(':'))};
    if (field.is("Content-Encoding") || field.is("Content-MD5") || field.is("Content-Digest") ||
        field.is("Repr-Digest") || field.is("Digest")) {
      continue;
    }
    append(out, line, '\n');
  }
}

void append_replay_marks(std::string& out, const StoredResponse& stored, Dialect dialect) {
  out += "X-Idempotent-Replay: true\r\n";
  if (dialect == Dialect::stripe) {
    out += "Idempotent-Replayed: true\r\n";
    // A stored error will never change.
    if (stored.status >= 400 && to_lower(stored.headers).find("stripe-should-retry:") == std::string::npos) {
      out += "Stripe-Should-Retry: false\r\n";
    }
  }
  if (stored.allows_origin) {
    append(out, "Access-Control-Expose-Headers: X-Idempotent-Replay",
           dialect == Dialect::stripe ? ", Idempotent-Replayed" : "", "\r\n");
  }
}

Task<bool> send_unpacked(Exchange& exchange, std::string_view packed) {
  http::Gunzip gunzip(packed);
  while (!exchange.client.gone()) {
    const std::optional<std::string_view> piece = gunzip.next();
    if (!piece || piece->empty()) co_return piece.has_value();
    co_await exchange.send_body(*piece);
    // Unpacking can go on for long without blocking, and other connections must have their turn.
    co_await exchange.client.signal.yield();
  }
  co_return false;
}

}  // namespace

Task<> replay(Exchange& exchange, const StoredResponse& stored) {
  exchange.access.outcome = Outcome::replayed;
  const bool has_body = !http::forbids_body(stored.status);
  const bool unpack =
      has_body && stored.gzip_negotiated && !stored.body.empty() && !http::accepts_gzip(exchange.head.fields);
  const bool chunked = unpack || (!stored.trailers.empty() && exchange.head.http11);

  std::string& out = exchange.start_answer(stored.status, stored.reason);
  if (unpack) {
    append_unpacked_fields(out, stored.headers);
  } else {
    out += stored.headers;
  }
  http::append_date(out, exchange.context.loop.wall_time());
  append_replay_marks(out, stored, exchange.settings.dialect);
  if (has_body && !chunked) http::append_content_length(out, stored.body.size());
  exchange.end_answer_head(chunked ? http::Framing::chunked : http::Framing::length);

  if (unpack) {
    const bool whole = co_await send_unpacked(exchange, stored.body);
    if (!whole) co_return exchange.cut_answer();
  } else if (has_body) {
    co_await exchange.send_body(stored.body);
  }
  exchange.end_answer(stored.trailers);
}

}  // namespace idemproxy::proxy
