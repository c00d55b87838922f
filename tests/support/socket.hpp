#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/certificate.hpp"
#include "support/wait.hpp"

struct ssl_st;

namespace idemproxy::test {

/// An IP address and port, or the path of a Unix socket.
struct Address {
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;
  std::string path;

  /// As in a URL: `127.0.0.1:80` or `[::1]:80`.
  std::string text() const;
};

/// A blocking stream with a read buffer. A failure is a value: a read gives nothing, a write gives false.
class Socket {
 public:
  explicit Socket(int descriptor = -1) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept;
  Socket& operator=(Socket&& other) noexcept;
  ~Socket() { close(); }

  /// Not open if the connection was refused. Each read and write gives up after `patience`.
  static Socket connect(const Address& address);
  /// Bound with SO_REUSEADDR, and not yet listening. Throws if the address is taken.
  static Socket bind(const Address& address);

  bool is_open() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  std::uint16_t local_port() const;
  /// Zero waits for ever.
  void set_timeout(Milliseconds limit) const;

  /// The client's side of a handshake. False unless that authority signed the server's certificate.
  [[nodiscard]] bool connect_tls(const std::string& authority_file);
  [[nodiscard]] bool accept_tls(const Certificate& certificate);

  bool send(std::string_view bytes);
  /// Whatever comes next. Empty at the end of the stream, and after a time-out.
  std::string read_some();
  /// Shorter than `size` if the stream ended first.
  std::string read(std::size_t size);
  /// The text before the next `delimiter`, which is consumed too.
  std::optional<std::string> read_until(std::string_view delimiter);
  /// Whether the peer ends the connection, with no more bytes before that.
  [[nodiscard]] bool ends();
  /// Whether neither a byte nor the end comes for this long.
  [[nodiscard]] bool silent_for(Milliseconds time) const;
  /// Whether the last read failed on a reset, as opposed to an orderly end.
  bool was_reset() const;

  void half_close() const;
  /// Ends both directions and wakes blocked calls. Unlike the rest, this may be called from another thread.
  void shut_down() const;
  /// Makes the close a reset.
  void reset_on_close() const;
  void close();

 private:
  bool fill();

  int descriptor_;
  std::shared_ptr<ssl_st> tls_;
  std::string buffer_;
  int read_error_ = 0;
};

/// A loopback port that the system gives to nobody else while this lives. It refuses connections until a server
/// that sets SO_REUSEADDR, as nearly all do, listens on it.
class ReservedPort {
 public:
  explicit ReservedPort(const std::string& host = "127.0.0.1")
      : socket_(Socket::bind({.host = host})), address_{.host = host, .port = socket_.local_port()} {}

  const Address& address() const { return address_; }
  std::uint16_t port() const { return address_.port; }

 private:
  Socket socket_;
  Address address_;
};

}  // namespace idemproxy::test
