#include "connection.hpp"

#include "idemproxy/http/receive.hpp"
#include "idemproxy/telemetry/log.hpp"
#include "refusal.hpp"
#include "request.hpp"

namespace idemproxy::proxy {

namespace {

using http::Progress;

/// In a shutdown, a connection that was in use this recently may have a request on its way.
constexpr Duration closing_idle_timeout = 500ms;
/// While descriptors are short, how long a new connection has to send the request that is then refused.
constexpr Duration crowded_patience = 500ms;
/// How long a client that is still sending gets to read its answer before the close resets the connection.
constexpr Duration lingering_pause = 1s;

enum class Arrival : std::uint8_t { head, nothing, too_slow, malformed, too_large };

/// Waits for the next request's head. Not a coroutine, as this is on every request's path and every idle connection's.
class HeadWait {
 public:
  HeadWait(Client& client, bool first)
      : client_(client), first_(first), idle_since_(client.service.context().loop.event_time()) {
    client.reader.start();
  }

  /// Nothing while the caller should wait until `deadline`.
  std::optional<Arrival> poll(bool in_time) {
    switch (http::poll_head(client_.stream, client_.reader)) {
      case Progress::done: return Arrival::head;
      case Progress::malformed: return Arrival::malformed;
      case Progress::too_large: return Arrival::too_large;
      default: break;
    }
    if (client_.stream.input_ended()) return Arrival::nothing;
    const bool begun = !client_.stream.input().empty();
    if (!in_time) return begun ? Arrival::too_slow : Arrival::nothing;
    if (begun && begun_at_ == never) begun_at_ = client_.service.context().loop.event_time();
    return std::nullopt;
  }

  Instant deadline() const {
    const Settings& settings = client_.service.site()->settings();
    if (begun_at_ != never) return begun_at_ + settings.client_timeout;
    if (client_.service.phase() == Service::Phase::closing) return idle_since_ + closing_idle_timeout;
    return idle_since_ +
           (first_ ? std::min(settings.client_timeout, settings.client_idle_timeout) : settings.client_idle_timeout);
  }

 private:
  Client& client_;
  bool first_;
  Instant idle_since_;
  Instant begun_at_ = never;
};

/// Reads past what is left of a request's body. False if the connection cannot go on.
Task<bool> drop_request_body(Exchange& exchange) {
  while (true) {
    std::string_view piece;
    const Progress progress = exchange.poll_request_body(piece);
    if (progress == Progress::more) continue;
    if (progress != Progress::need_input) co_return progress == Progress::done;
    const bool in_time = co_await exchange.client.signal.wait(exchange.upload_deadline(true, exchange.now()));
    if (!in_time) co_return false;
  }
}

/// Closing with input unread would reset the connection, and could take the answer from the client before it is read.
Task<> close_gently(Exchange& exchange) {
  Client& client = exchange.client;
  net::Stream& stream = client.stream;
  const bool may_send_more =
      exchange.head.keep_alive || exchange.head.method.empty() || !client.reader.done() || !stream.input().empty();
  if (!may_send_more && !client.tls && !exchange.answer.blocked()) co_return;
  stream.end_output();
  Instant give_up_at = never;
  Instant quiet_at = never;
  while (!client.gone() && (exchange.answer.blocked() || !stream.input_ended())) {
    const Instant now = exchange.now();
    if (!exchange.answer.blocked()) {
      give_up_at = std::min(give_up_at, now + exchange.settings.client_timeout);
      if (quiet_at == never || !stream.input().empty()) quiet_at = now + lingering_pause;
    }
    stream.consume(stream.input().size());
    stream.read_more();
    const Instant deadline = std::min({exchange.download_deadline(now), give_up_at, quiet_at});
    const bool in_time = co_await client.signal.wait(deadline);
    if (in_time) continue;
    if (!exchange.answer.blocked()) break;
    exchange.cut_answer_if_stalled();
  }
}

/// False if it was the connection's last.
Task<bool> run_exchange(Client& client, Arrival arrival, bool crowded) {
  Exchange exchange(client, arrival == Arrival::head);
  if (crowded) {
    exchange.keep_alive = false;
    refuse(exchange, Refusal(Outcome::overloaded, "It is short of file descriptors."));
    // The descriptor is wanted back at once.
    if (client.reader.done() && !exchange.answer.blocked()) co_return false;
  } else if (arrival == Arrival::head) {
    co_await answer_request(exchange);
  } else if (arrival == Arrival::too_slow) {
    refuse(exchange, Refusal(Outcome::request_timeout));
  } else {
    refuse(exchange, unreadable_request(arrival == Arrival::too_large ? Progress::too_large : Progress::malformed,
                                        client.reader));
  }
  exchange.report();
  exchange.drop_body();

  if (exchange.keep_alive && !client.gone() && !client.reader.done())
    exchange.keep_alive = co_await drop_request_body(exchange);
  if (exchange.keep_alive && exchange.answer.blocked()) co_await exchange.drain_answer();
  if (client.gone()) co_return false;
  if (!exchange.keep_alive) co_await close_gently(exchange);
  co_return exchange.keep_alive;
}

}  // namespace

Task<> serve_client(Service& service, net::Stream stream, net::Accepted accepted, bool tls) {
  Client client(service, std::move(stream), std::move(accepted.peer), tls);
  const Instant shed_at = accepted.crowded ? service.context().loop.event_time() + crowded_patience : never;
  try {
    for (bool first = true, goes_on = true; goes_on; first = false) {
      HeadWait wait(client, first);
      std::optional<Arrival> arrival = wait.poll(true);
      while (!arrival) {
        const bool in_time = co_await client.signal.wait(std::min(wait.deadline(), shed_at));
        arrival = wait.poll(in_time);
      }
      if (arrival == Arrival::nothing) break;
      goes_on = co_await run_exchange(client, *arrival, accepted.crowded);
      // Pipelined requests that are refused never wait, and must not keep the thread to themselves.
      if (goes_on && !client.stream.input().empty()) co_await client.signal.yield();
    }
  } catch (const std::exception& error) {
    telemetry::log(telemetry::Level::error, concat("a connection failed: ", error.what()));
  }
}

}  // namespace idemproxy::proxy
