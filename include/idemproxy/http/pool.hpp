#pragma once

#include <memory>
#include <string>
#include <vector>

#include "idemproxy/http/reader.hpp"
#include "idemproxy/net/dialer.hpp"

namespace idemproxy::http {

struct Connection {
  net::Stream stream;
  Reader reader{Reader::Side::responses};
  std::uint64_t answers = 0;
  Instant retire_at = never;
  Instant idle_since;
};

struct Connected {
  /// Null on failure. Nothing has been sent then.
  std::unique_ptr<Connection> connection;
  std::string error;
  bool out_of_descriptors = false;
};

/// One thread's keep-alive connections to one server. It sends nothing, so it never sends anything twice.
class Pool {
 public:
  Pool(net::Loop& loop, net::Endpoint endpoint, net::TlsContext tls, Duration idle_timeout);

  /// The most recently used connection that is still open, or null. A request that meets a close cannot be told
  /// from one that ran, so with `wary` even a connection that has only just worked must pass `Stream::is_quiet`.
  std::unique_ptr<Connection> take_idle(bool wary = false);
  Task<Connected> connect(Instant deadline);

  /// A request met a closed connection, so for a while every request is wary.
  void note_stale_connection();

  /// Keeps the connection if its response was read whole and allows another. The request must have been sent whole.
  void give_back(std::unique_ptr<Connection> connection);

 private:
  bool usable(const Connection& connection, Instant now) const;
  Task<> close_idle_connections();

  net::Loop& loop_;
  net::Dialer dialer_;
  Duration idle_timeout_;
  std::vector<std::unique_ptr<Connection>> idle_;
  Instant wary_until_ = Instant::min();
  Signal changed_;
  bool reaper_idle_ = true;
  Task<> reaper_;
};

}  // namespace idemproxy::http
