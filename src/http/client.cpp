#include "idemproxy/http/client.hpp"

#include "idemproxy/http/format.hpp"
#include "idemproxy/http/receive.hpp"

namespace idemproxy::http {

namespace {

constexpr Duration call_idle_timeout = 1s;

std::string head_of(const Url& url, const Call& call) {
  std::string head = concat(call.method, ' ', url.target, " HTTP/1.1\r\nHost: ", url.authority, "\r\n", call.headers);
  if (call.method != "GET") append_content_length(head, call.body.size());
  return head + "\r\n";
}

void copy_head(const Head& head, Reply& reply) {
  reply.status = head.status;
  reply.reason = head.reason;
  for (const Field& field : head.fields) {
    if (!is_end_to_end(field, head) || field.is("Content-Length")) continue;
    reply.headers.emplace_back(field.name, field.value);
  }
}

}  // namespace

Pool& Client::pool_for(const Url& url) {
  const std::string name = concat(url.tls ? "tls " : "", url.endpoint.text());
  const auto found = pools_.find(name);
  if (found != pools_.end()) return found->second;
  return pools_.try_emplace(name, loop_, url.endpoint, url.tls ? net::client_tls(ca_file_) : nullptr, call_idle_timeout)
      .first->second;
}

Task<Reply> Client::fetch(const Url& url, Call call) {
  const Instant deadline = loop_.now() + call.timeout;
  Pool* pool = nullptr;
  try {
    pool = &pool_for(url);
  } catch (const std::runtime_error& unreadable_ca) {
    Reply failed;
    failed.error = unreadable_ca.what();
    co_return failed;
  }
  Signal signal(loop_);
  std::unique_ptr<Connection> connection = pool->take_idle();
  while (true) {
    Reply reply;
    if (!connection) {
      Connected connected = co_await pool->connect(deadline);
      reply.error = std::move(connected.error);
      connection = std::move(connected.connection);
      if (!connection) co_return reply;
    }
    connection->stream.watch(&signal);
    connection->reader.start();
    connection->stream.send(head_of(url, call), call.body);
    const Progress progress =
        co_await receive(connection->stream, signal, connection->reader, reply.body, call.max_response, deadline);
    if (progress == Progress::done) {
      copy_head(connection->reader.head(), reply);
      pool->give_back(std::move(connection));
      co_return reply;
    }
    const bool stale = progress == Progress::need_input && connection->answers != 0 && connection->stream.input_ended();
    if (!stale) {
      reply.error = progress == Progress::too_large ? "the answer is too large" : "no whole answer came in time";
      co_return reply;
    }
    connection.reset();
  }
}

}  // namespace idemproxy::http
