#include "idemproxy/net/listener.hpp"

#include <sys/resource.h>
#include <sys/socket.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "idemproxy/core/text.hpp"
#include "stream_impl.hpp"

namespace idemproxy::net {

using Tcp = asio::ip::tcp;

namespace {

/// So that a flood of connections does not hold up those that are open.
constexpr int accepts_per_turn = 64;
constexpr Duration pause_without_descriptors = 20ms;

/// The system gives out the lowest free descriptor, so a high one shows that few are left.
int first_spare_descriptor() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const auto all = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, std::numeric_limits<int>::max()));
  return all - all / 4;
}

std::string peer_text(const asio::ip::address& address) {
  if (address.is_v6() && address.to_v6().is_v4_mapped()) {
    return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string();
  }
  return address.to_string();
}

}  // namespace

struct Listener::Impl : std::enable_shared_from_this<Impl> {
  Impl(Loop& owner, Endpoint where, std::function<void(Accepted)> handler)
      : loop(owner),
        acceptor(owner.context()),
        pause(owner.context()),
        endpoint(std::move(where)),
        on_accept(std::move(handler)) {}

  void bind() {
    Tcp::resolver resolver(loop.context());
    const Tcp::endpoint address =
        resolver.resolve(endpoint.host, std::to_string(endpoint.port), Tcp::resolver::passive).begin()->endpoint();
    acceptor.open(address.protocol());
    acceptor.set_option(Tcp::acceptor::reuse_address(true));
    // Accepted sockets inherit these. Keep-alive ends a quiet stream whose client has vanished.
    acceptor.set_option(Tcp::no_delay(true));
    acceptor.set_option(Tcp::acceptor::keep_alive(true));
    acceptor.non_blocking(true);
    acceptor.bind(address);
    acceptor.listen();
    endpoint.port = acceptor.local_endpoint().port();
  }

  /// False if the system is out of descriptors or memory. Asio's accept would tie the socket to this loop.
  bool accept_queued(int most) {
    for (int i = 0; i < most; ++i) {
      Tcp::endpoint peer;
      auto size = static_cast<socklen_t>(peer.capacity());
      const int descriptor = ::accept4(acceptor.native_handle(), peer.data(), &size, SOCK_CLOEXEC);
      if (descriptor < 0 && errno == ECONNABORTED) continue;
      if (descriptor < 0) return errno == EAGAIN;
      on_accept({.descriptor = descriptor,
                 .ipv6 = peer.address().is_v6(),
                 .peer = peer_text(peer.address()),
                 .crowded = descriptor >= spare_from});
    }
    return true;
  }

  void await_connections() {
    acceptor.async_wait(Tcp::acceptor::wait_read, [this, self = shared_from_this()](const ErrorCode&) {
      if (!acceptor.is_open()) return;
      if (accept_queued(accepts_per_turn)) {
        await_connections();
      } else {
        pause.expires_after(pause_without_descriptors);
        pause.async_wait([self](const ErrorCode&) { self->await_connections(); });
      }
      loop.end_event();
    });
  }

  Loop& loop;
  Tcp::acceptor acceptor;
  asio::steady_timer pause;
  Endpoint endpoint;
  std::function<void(Accepted)> on_accept;
  int spare_from = first_spare_descriptor();
};

Listener::Listener(Loop& loop, const Endpoint& endpoint, std::function<void(Accepted)> on_accept)
    : impl_(std::make_shared<Impl>(loop, endpoint, std::move(on_accept))) {
  try {
    impl_->bind();
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(concat("cannot listen on ", endpoint.text(), ": ", error.code().message()));
  }
  impl_->await_connections();
}

Listener::~Listener() {
  ErrorCode error;
  std::ignore = impl_->acceptor.close(error);
}

const Endpoint& Listener::endpoint() const { return impl_->endpoint; }

void Listener::close() {
  impl_->accept_queued(Tcp::acceptor::max_listen_connections);
  impl_->acceptor.close();
}

Stream adopt(Loop& loop, const Accepted& accepted, const TlsContext& tls) {
  const auto impl = std::make_shared<Stream::Impl>(loop);
  ErrorCode error;
  if (impl->socket.assign(accepted.ipv6 ? Tcp::v6() : Tcp::v4(), accepted.descriptor, error)) {
    ::close(accepted.descriptor);
  } else {
    std::ignore = impl->socket.non_blocking(true, error);
  }
  if (tls) impl->start_tls(tls, nullptr);
  return Stream(impl);
}

}  // namespace idemproxy::net
