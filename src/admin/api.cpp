#include "idemproxy/admin/api.hpp"

#include "answer.hpp"
#include "idemproxy/core/target.hpp"
#include "idemproxy/http/format.hpp"
#include "idemproxy/http/receive.hpp"

namespace idemproxy::admin {
namespace {

constexpr std::size_t max_admin_body = 1024 * 1024;
/// Longer than the usual time between scrapes.
constexpr Duration admin_idle_timeout = 75s;
/// For reading a request, and again for writing its answer.
constexpr Duration admin_timeout = 10s;

Answer plain(int status, std::string text) { return {status, "text/plain; charset=utf-8", std::move(text)}; }

Answer answer_open_path(const Context& context, const http::Head& request, std::string_view path) {
  if (path != "/healthz" && path != "/readyz" && path != "/metrics") return no_such_path();
  if (!reads(request)) return only_methods("GET, HEAD");
  if (path == "/metrics") return {200, "text/plain; version=0.0.4; charset=utf-8", context.metrics.render()};
  if (path == "/healthz") return plain(200, "ok\n");
  return context.ready ? plain(200, "ready\n") : plain(503, "not ready\n");
}

Task<Answer> answer_request(const Context& context, const http::Head& request, const std::string& body) {
  constexpr std::string_view records = "/v1/records";
  const std::string_view path = split_target(request.target).path;
  if (!path.starts_with(records)) co_return answer_open_path(context, request, path);
  co_return co_await answer_records(context, request, path.substr(records.size()), body);
}

Answer answer_unread(http::Progress progress, const http::Reader& reader) {
  if (progress == http::Progress::need_input)
    return problem(408, "REQUEST_TIMEOUT", "The request did not arrive in time.");
  if (progress == http::Progress::malformed) return problem(400, "BAD_REQUEST", reader.fault());
  return problem(
      413, "REQUEST_TOO_LARGE",
      "The head is over 64 KiB or the body over 1 MiB. \"idemproxy records resolve\" takes larger verdicts.");
}

std::string head_text(const Answer& answer, bool keep_alive, WallTime now) {
  std::string head;
  http::append_status_line(head, answer.status, http::reason_phrase(answer.status));
  http::append_date(head, now);
  if (!http::forbids_body(answer.status)) {
    http::append_field(head, "Content-Type", answer.type);
    http::append_content_length(head, answer.body.size());
  }
  http::append_field(head, "Cache-Control", "no-store");
  if (!keep_alive) http::append_field(head, "Connection", "close");
  append(head, answer.headers, "\r\n");
  return head;
}

/// False if the stream ends or the deadline passes first.
Task<bool> await_input(net::Stream& stream, Signal& signal, Instant deadline) {
  bool in_time = true;
  while (in_time && stream.input().empty() && !stream.input_ended()) {
    stream.read_more();
    in_time = co_await signal.wait(deadline);
  }
  co_return !stream.input().empty();
}

/// Waits until the backlog has gone. False if the output fails or the deadline passes.
Task<bool> flush(net::Stream& stream, Signal& signal, Instant deadline) {
  bool in_time = true;
  while (in_time && stream.backlog() != 0 && !stream.output_failed()) in_time = co_await signal.wait(deadline);
  co_return in_time && !stream.output_failed();
}

/// Closing with input unread would reset the connection, and could take the answer with it.
Task<> linger(const net::Loop& loop, net::Stream& stream, Signal& signal) {
  const Instant deadline = loop.now() + 1s;
  stream.end_output();
  bool more = true;
  while (more && loop.now() < deadline) {
    stream.consume(stream.input().size());
    more = co_await await_input(stream, signal, deadline);
  }
}

Task<> converse(const Context& context, net::Stream& stream, Signal& signal) {
  const net::Loop& loop = context.loop;
  http::Reader reader(http::Reader::Side::requests);
  bool keep_alive = true;
  while (keep_alive) {
    const bool has_request = co_await await_input(stream, signal, loop.now() + admin_idle_timeout);
    if (!has_request) co_return;
    reader.start();
    std::string body;
    const http::Progress progress =
        co_await http::receive(stream, signal, reader, body, max_admin_body, loop.now() + admin_timeout);
    const bool whole = progress == http::Progress::done;
    Answer answer;
    if (whole) {
      answer = co_await answer_request(context, reader.head(), body);
    } else {
      answer = answer_unread(progress, reader);
    }
    keep_alive = whole && reader.head().keep_alive && reader.head().http11;
    const bool head_only = whole && reader.head().method == "HEAD";
    stream.send(head_text(answer, keep_alive, loop.wall_time()), head_only ? std::string_view() : answer.body);
    const bool sent = co_await flush(stream, signal, loop.now() + admin_timeout);
    if (!sent) co_return;
  }
  co_await linger(loop, stream, signal);
}

}  // namespace

Task<> serve_connection(const Context& context, net::Stream stream) {
  Signal signal(context.loop);
  // As a local it closes before the signal that watches it is gone.
  net::Stream client = std::move(stream);
  client.watch(&signal);
  co_await converse(context, client, signal);
}

}  // namespace idemproxy::admin
