#include "support/socket.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

namespace idemproxy::test {
namespace {

union RawAddress {
  sockaddr_un local;
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

RawAddress raw(const Address& address) {
  RawAddress out{};
  if (!address.path.empty()) {
    out.local.sun_family = AF_UNIX;
    address.path.copy(out.local.sun_path, sizeof out.local.sun_path - 1);
  } else if (in_addr ip{}; inet_pton(AF_INET, address.host.c_str(), &ip) == 1) {
    out.v4 = {.sin_family = AF_INET, .sin_port = htons(address.port), .sin_addr = ip};
  } else if (in6_addr ip6{}; inet_pton(AF_INET6, address.host.c_str(), &ip6) == 1) {
    out.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(address.port), .sin6_addr = ip6};
  }
  return out;
}

template <class Value>
void set_option(const Socket& socket, int level, int name, const Value& value) {
  setsockopt(socket.descriptor(), level, name, &value, sizeof value);
}

Socket open_for(const RawAddress& address) {
  Socket socket(::socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

std::shared_ptr<SSL> new_session(int descriptor) {
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes without MSG_NOSIGNAL.
  SSL_CTX* const context = SSL_CTX_new(TLS_method());
  std::shared_ptr<SSL> session(SSL_new(context), SSL_free);
  SSL_CTX_free(context);
  SSL_set_fd(session.get(), descriptor);
  return session;
}

}  // namespace

std::string Address::text() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

Socket::Socket(Socket&& other) noexcept : Socket() { *this = std::move(other); }

Socket& Socket::operator=(Socket&& other) noexcept {
  close();
  descriptor_ = std::exchange(other.descriptor_, -1);
  tls_ = std::move(other.tls_);
  buffer_ = std::move(other.buffer_);
  read_error_ = other.read_error_;
  return *this;
}

Socket Socket::connect(const Address& address) {
  const RawAddress target = raw(address);
  Socket socket = open_for(target);
  socket.set_timeout(patience);
  if (::connect(socket.descriptor_, &target.any, sizeof(sockaddr_un)) != 0) socket.close();
  return socket;
}

Socket Socket::bind(const Address& address) {
  const RawAddress local = raw(address);
  Socket socket = open_for(local);
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (::bind(socket.descriptor_, &local.any, sizeof(sockaddr_un)) != 0) {
    const int error = errno;
    throw std::system_error(error, std::generic_category(),
                            "bind " + (address.path.empty() ? address.text() : address.path));
  }
  return socket;
}

std::uint16_t Socket::local_port() const {
  RawAddress local{};
  socklen_t size = sizeof local;
  getsockname(descriptor_, &local.any, &size);
  return ntohs(local.any.sa_family == AF_INET6 ? local.v6.sin6_port : local.v4.sin_port);
}

void Socket::set_timeout(Milliseconds limit) const {
  const timeval time{limit.count() / 1000, limit.count() % 1000 * 1000};
  set_option(*this, SOL_SOCKET, SO_RCVTIMEO, time);
  set_option(*this, SOL_SOCKET, SO_SNDTIMEO, time);
}

bool Socket::connect_tls(const std::string& authority_file) {
  tls_ = new_session(descriptor_);
  SSL_CTX_load_verify_file(SSL_get_SSL_CTX(tls_.get()), authority_file.c_str());
  SSL_set_verify(tls_.get(), SSL_VERIFY_PEER, nullptr);
  return SSL_connect(tls_.get()) == 1;
}

bool Socket::accept_tls(const Certificate& certificate) {
  tls_ = new_session(descriptor_);
  SSL_use_certificate_file(tls_.get(), certificate.certificate_file().c_str(), SSL_FILETYPE_PEM);
  SSL_use_PrivateKey_file(tls_.get(), certificate.key_file().c_str(), SSL_FILETYPE_PEM);
  return SSL_accept(tls_.get()) == 1;
}

bool Socket::send(std::string_view bytes) {
  while (!bytes.empty()) {
    errno = 0;
    const ssize_t sent = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                              : ::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent <= 0 && errno != EINTR) return false;
    if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

bool Socket::fill() {
  std::array<char, 65536> piece;
  ssize_t size = 0;
  do {
    errno = 0;
    size = tls_ ? SSL_read(tls_.get(), piece.data(), static_cast<int>(piece.size()))
                : recv(descriptor_, piece.data(), piece.size(), 0);
  } while (size < 0 && errno == EINTR);
  read_error_ = size > 0 ? 0 : errno;
  if (size > 0) buffer_.append(piece.data(), static_cast<std::size_t>(size));
  return size > 0;
}

std::string Socket::read_some() {
  if (buffer_.empty()) fill();
  return std::exchange(buffer_, {});
}

std::string Socket::read(std::size_t size) {
  while (buffer_.size() < size && fill()) {
  }
  std::string bytes = buffer_.substr(0, size);
  buffer_.erase(0, size);
  return bytes;
}

std::optional<std::string> Socket::read_until(std::string_view delimiter) {
  while (buffer_.find(delimiter) == std::string::npos) {
    if (!fill()) return std::nullopt;
  }
  std::string text = read(buffer_.find(delimiter));
  buffer_.erase(0, delimiter.size());
  return text;
}

bool Socket::ends() { return buffer_.empty() && !fill() && read_error_ != EAGAIN; }

bool Socket::silent_for(Milliseconds time) const {
  pollfd readable{.fd = descriptor_, .events = POLLIN};
  return buffer_.empty() && poll(&readable, 1, static_cast<int>(time.count())) == 0;
}

bool Socket::was_reset() const { return read_error_ == ECONNRESET; }

void Socket::half_close() const {
  if (tls_) SSL_shutdown(tls_.get());
  shutdown(descriptor_, SHUT_WR);
}

void Socket::shut_down() const { shutdown(descriptor_, SHUT_RDWR); }

void Socket::reset_on_close() const { set_option(*this, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0}); }

void Socket::close() {
  tls_.reset();
  if (is_open()) ::close(std::exchange(descriptor_, -1));
}

}  // namespace idemproxy::test
