#include "idemproxy/net/dialer.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>

#include "idemproxy/core/text.hpp"
#include "stream_impl.hpp"

namespace idemproxy::net {

/// Shared with a look-up under way.
struct Dialer::Addresses : std::enable_shared_from_this<Addresses> {
  explicit Addresses(Loop& loop) : resolver(loop.context()) {}

  void look_up(Loop& loop, const Endpoint& endpoint);

  asio::ip::tcp::resolver resolver;
  /// The one that last worked comes first.
  std::vector<Protocol::endpoint> list;
  Instant fresh_until = never;
  bool looking = false;
  ErrorCode error;
  std::vector<std::weak_ptr<Signal>> waiters;
};

namespace {

constexpr Duration address_lifetime = 1s;
/// How long to wait for the name server when older addresses are at hand.
constexpr Duration refresh_patience = 500ms;

void start_connecting(const std::shared_ptr<Stream::Impl>& impl, const Protocol::endpoint& address) {
  impl->opening = true;
  impl->socket.async_connect(address, [impl, tcp = address.protocol().family() != AF_UNIX](const ErrorCode& error) {
    impl->opening = false;
    impl->opening_error = error;
    if (!error) std::ignore = impl->socket.non_blocking(true, impl->opening_error);
    if (!error && tcp) std::ignore = impl->socket.set_option(asio::ip::tcp::no_delay(true), impl->opening_error);
    impl->wake();
  });
}

Task<ErrorCode> opened(Stream::Impl& impl, Instant deadline) {
  Signal changed(impl.loop);
  impl.signal = &changed;
  bool in_time = true;
  while (impl.opening && in_time) in_time = co_await changed.wait(deadline);
  impl.signal = nullptr;
  if (impl.opening) co_return ErrorCode(asio::error::timed_out);
  co_return impl.opening_error;
}

std::string describe_failure(const Stream::Impl& impl, const ErrorCode& error) {
  if (!impl.tls) return error.message();
  const long verification = SSL_get_verify_result(impl.tls->native_handle());
  return "TLS: " + (verification == X509_V_OK ? error.message() : X509_verify_cert_error_string(verification));
}

}  // namespace

void Dialer::Addresses::look_up(Loop& loop, const Endpoint& endpoint) {
  looking = true;
  resolver.async_resolve(endpoint.host, std::to_string(endpoint.port), asio::ip::tcp::resolver::numeric_service,
                         [this, &loop, self = shared_from_this()](const ErrorCode& failure, const auto& results) {
                           looking = false;
                           error = failure;
                           fresh_until = loop.now() + address_lifetime;
                           if (!failure) {
                             const std::vector<Protocol::endpoint> old = std::exchange(list, {});
                             for (const auto& result : results) list.emplace_back(result.endpoint());
                             if (!old.empty())
                               std::ranges::stable_partition(list,
                                                             [&](const auto& address) { return address == old[0]; });
                           }
                           for (const auto& waiter : std::exchange(waiters, {})) {
                             if (const auto signal = waiter.lock()) signal->notify();
                           }
                           loop.end_event();
                         });
}

Dialer::Dialer(Loop& loop, Endpoint endpoint, TlsContext tls)
    : loop_(loop), endpoint_(std::move(endpoint)), tls_(std::move(tls)), addresses_(std::make_shared<Addresses>(loop)) {
  ErrorCode not_an_address;
  const asio::ip::address address = asio::ip::make_address(endpoint_.host, not_an_address);
  if (!endpoint_.unix_path.empty()) {
    addresses_->list.emplace_back(asio::local::stream_protocol::endpoint(endpoint_.unix_path));
  } else if (!not_an_address) {
    addresses_->list.emplace_back(asio::ip::tcp::endpoint(address, endpoint_.port));
  } else if (equals_ignoring_case(endpoint_.host, "localhost")) {
    // As RFC 6761 has it, and a minimal system may have no hosts file.
    addresses_->list.emplace_back(asio::ip::tcp::endpoint(asio::ip::address_v4::loopback(), endpoint_.port));
    addresses_->list.emplace_back(asio::ip::tcp::endpoint(asio::ip::address_v6::loopback(), endpoint_.port));
  } else {
    addresses_->fresh_until = Instant::min();
  }
}

bool Dialer::named() const { return addresses_->fresh_until != never; }

Task<> Dialer::resolve(Instant deadline) {
  const Instant now = loop_.now();
  if (!addresses_->list.empty()) {
    if (now < addresses_->fresh_until) co_return;
    deadline = std::min(now + (deadline - now) / 2, now + refresh_patience);
  }
  if (!addresses_->looking) addresses_->look_up(loop_, endpoint_);
  const auto resolved = std::make_shared<Signal>(loop_);
  addresses_->waiters.push_back(resolved);
  co_await resolved->wait(deadline);
}

Task<Dialed> Dialer::connect(Instant deadline) {
  co_await resolve(deadline);
  const std::vector<Protocol::endpoint> addresses = addresses_->list;
  Dialed dialed;
  if (addresses.empty()) {
    dialed.error = "cannot resolve the name: " + (addresses_->looking ? "timed out" : addresses_->error.message());
  }
  auto untried = static_cast<int>(addresses.size());
  for (const Protocol::endpoint& address : addresses) {
    const auto impl = std::make_shared<Stream::Impl>(loop_);
    Stream stream(impl);
    start_connecting(impl, address);
    // An address that never answers must leave time for the others.
    const Instant now = loop_.now();
    ErrorCode error = co_await opened(*impl, now + (deadline - now) / untried--);
    if (!error && tls_) {
      impl->start_tls(tls_, &endpoint_.host);
      error = co_await opened(*impl, deadline);
    }
    if (!error) {
      std::ranges::stable_partition(addresses_->list, [&](const auto& other) { return other == address; });
      Dialed connected;
      connected.stream = std::move(stream);
      co_return connected;
    }
    // A server that answered has more to tell than the addresses that did not.
    if (impl->tls || dialed.error.empty()) dialed.error = describe_failure(*impl, error);
    dialed.out_of_descriptors = error == asio::error::no_descriptors;
  }
  co_return dialed;
}

}  // namespace idemproxy::net
