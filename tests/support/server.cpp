#include "support/server.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace idemproxy::test {

Server::Server(const Address& address, Handler handler) : address_(address), handler_(std::move(handler)) {
  if (address.path.empty() && address.port == 0) address_ = port_.emplace(address.host).address();
}

void Server::start() {
  listener_ = Socket::bind(address_);
  listen(listener_.descriptor(), SOMAXCONN);
  acceptor_ = std::thread([this] { accept_all(); });
}

void Server::stop() {
  if (!acceptor_.joinable()) return;
  listener_.shut_down();
  acceptor_.join();
  listener_.close();
  if (!port_) unlink(address_.path.c_str());
  cut();
  for (Connection& connection : connections_) connection.thread.join();
  const std::lock_guard lock(mutex_);
  connections_.clear();
}

void Server::cut() {
  const std::lock_guard lock(mutex_);
  for (const Connection& connection : connections_) connection.socket.shut_down();
}

int Server::open_connections() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(std::ranges::count_if(connections_, &Socket::is_open, &Connection::socket));
}

void Server::accept_all() {
  for (;;) {
    Socket socket(accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
    if (socket.is_open()) {
      serve(std::move(socket));
    } else if (errno != EINTR && errno != ECONNABORTED) {
      return;
    }
  }
}

void Server::serve(Socket socket) {
  const std::lock_guard lock(mutex_);
  connections_.remove_if([](Connection& old) {
    if (!old.socket.is_open()) old.thread.join();
    return !old.socket.is_open();
  });
  ++accepted_;
  Connection& connection = connections_.emplace_back();
  connection.socket = std::move(socket);
  connection.thread = std::thread([this, &connection] {
    handler_(connection.socket);
    const std::lock_guard closing(mutex_);
    connection.socket.close();
  });
}

}  // namespace idemproxy::test
