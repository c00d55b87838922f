#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "support/socket.hpp"

namespace idemproxy::test {

/// Listens on a port of its own or a Unix socket, and serves each connection on a thread. It starts stopped.
class Server {
 public:
  using Handler = std::function<void(Socket&)>;

  Server(const Address& address, Handler handler);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() { stop(); }

  const Address& address() const { return address_; }
  /// Listens, at the same address each time.
  void start();
  /// Refuses new connections, ends the open ones, and waits for their handlers.
  void stop();
  /// Ends the open connections, and goes on listening.
  void cut();
  int accepted() const { return accepted_; }
  int open_connections() const;

 private:
  struct Connection {
    Socket socket;
    std::thread thread;
  };

  void accept_all();
  void serve(Socket socket);

  std::optional<ReservedPort> port_;
  Address address_;
  Handler handler_;
  Socket listener_;
  std::thread acceptor_;
  std::atomic<int> accepted_ = 0;
  mutable std::mutex mutex_;
  std::list<Connection> connections_;
};

}  // namespace idemproxy::test
