#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <array>
#include <cstring>

#include "stream_impl.hpp"

namespace idemproxy::net {

namespace {

constexpr std::size_t small_buffer = 2 * 1024;
constexpr std::size_t buffer_growth = 8;
constexpr std::size_t bulk_buffer = 128 * 1024;

bool kernel_reports(Socket& socket, short events) {
  pollfd question{.fd = socket.native_handle(), .events = events, .revents = 0};
  return ::poll(&question, 1, 0) != 0;
}

void expect_host(SSL* ssl, const std::string& host) {
  // RFC 6066 allows no address as the server's name.
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1) return;
  SSL_set_tlsext_host_name(ssl, host.c_str());
  SSL_set1_host(ssl, host.c_str());
}

}  // namespace

void Stream::Impl::fail_output(const ErrorCode& error) {
  output_failed = true;
  // The kernel tells of a reset only once, so the read that follows sees a plain end.
  reset = reset || error == asio::error::connection_reset;
}

void Stream::Impl::wake() {
  if (signal != nullptr) signal->notify();
  loop.end_event();
}

void Stream::Impl::start_tls(TlsContext context, const std::string* host) {
  tls_context = std::move(context);
  tls = std::make_unique<asio::ssl::stream<Socket&>>(socket, *tls_context);
  if (host != nullptr) expect_host(tls->native_handle(), *host);
  opening = true;
  const auto role = host != nullptr ? asio::ssl::stream_base::client : asio::ssl::stream_base::server;
  tls->async_handshake(role, [this, self = shared_from_this()](const ErrorCode& error) {
    opening = false;
    opening_error = error;
    if (error) {
      input_ended = input_broken = output_failed = true;
    } else {
      if (reading) start_read();
      if (writing) start_write();
    }
    wake();
  });
}

void Stream::Impl::make_room() {
  const std::size_t unread = end - begin;
  std::size_t wanted = std::max(capacity, small_buffer);
  if (capacity != 0 && end == capacity) wanted = std::max(wanted, std::min(buffer_growth * capacity, bulk_buffer));
  if (unread > wanted / 2) wanted *= 2;
  if (wanted != capacity) {
    auto larger = std::make_unique_for_overwrite<char[]>(wanted);
    if (unread != 0) std::memcpy(larger.get(), buffer.get() + begin, unread);
    buffer = std::move(larger);
    capacity = wanted;
  } else if (unread != 0 && begin != 0) {
    std::memmove(buffer.get(), buffer.get() + begin, unread);
  }
  begin = 0;
  end = unread;
}

void Stream::Impl::start_read() {
  auto on_read = [this, self = shared_from_this()](const ErrorCode& error, std::size_t count) {
    if (std::exchange(shrinking, false) && error == asio::error::operation_aborted && socket.is_open()) {
      capacity = begin = end = 0;
      make_room();
      return start_read();
    }
    reading = false;
    end += count;
    if (error) {
      input_ended = true;
      input_broken = error != asio::error::eof;
      reset = reset || (input_broken && error != asio::ssl::error::stream_truncated);
    }
    wake();
  };
  const asio::mutable_buffer room(buffer.get() + end, capacity - end);
  if (tls) {
    tls->async_read_some(room, std::move(on_read));
  } else {
    socket.async_read_some(room, std::move(on_read));
  }
}

void Stream::Impl::start_write() {
  if (outgoing_sent == outgoing.size()) {
    outgoing = std::exchange(queued, {});
    outgoing_sent = 0;
  }
  writing = !outgoing.empty();
  if (!writing) {
    outgoing.shrink_to_fit();
    if (output_ending) finish_output();
    return;
  }
  auto on_written = [this, self = shared_from_this()](const ErrorCode& error, std::size_t count) {
    outgoing_sent += count;
    bytes_sent += count;
    if (error) {
      fail_output(error);
    } else {
      start_write();
    }
    if (error || !writing) wake();
  };
  const asio::const_buffer rest = asio::buffer(outgoing) + outgoing_sent;
  if (tls) {
    tls->async_write_some(rest, std::move(on_written));
  } else {
    socket.async_write_some(rest, std::move(on_written));
  }
}

void Stream::Impl::finish_output() {
  auto shut_down = [self = shared_from_this()](ErrorCode error) {
    std::ignore = self->socket.shutdown(Socket::shutdown_send, error);
  };
  if (!tls || opening) return shut_down({});
  // Asio would go on to wait for the peer's close_notify, and refuse its data, unless that seems to have come.
  SSL* ssl = tls->native_handle();
  const int state = SSL_get_shutdown(ssl);
  SSL_set_shutdown(ssl, state | SSL_RECEIVED_SHUTDOWN);
  tls->async_shutdown(std::move(shut_down));
  SSL_set_shutdown(ssl, state | SSL_SENT_SHUTDOWN);
}

Stream& Stream::operator=(Stream&& other) noexcept {
  if (this != &other) {
    close();
    impl_ = std::move(other.impl_);
  }
  return *this;
}

void Stream::watch(Signal* signal) { impl_->signal = signal; }

std::string_view Stream::input() const { return {impl_->buffer.get() + impl_->begin, impl_->end - impl_->begin}; }

void Stream::consume(std::size_t count) { impl_->begin += count; }

void Stream::read_more() {
  if (impl_->reading || impl_->input_ended) return;
  impl_->make_room();
  impl_->reading = true;
  if (!impl_->opening) impl_->start_read();
}

bool Stream::input_ended() const { return impl_->input_ended; }

bool Stream::input_broken() const { return impl_->input_ended && (impl_->input_broken || impl_->reset); }

bool Stream::failed() const { return impl_->output_failed || impl_->reset; }

// Under TLS, bytes may be no more than a session ticket.
bool Stream::is_quiet() const { return !kernel_reports(impl_->socket, impl_->tls ? POLLRDHUP : POLLRDHUP | POLLIN); }

bool Stream::peer_has_closed() const { return kernel_reports(impl_->socket, POLLRDHUP); }

void Stream::send(std::string_view first, std::string_view second) {
  Impl& self = *impl_;
  if (self.output_failed || self.output_ending || first.size() + second.size() == 0) return;
  if (!self.writing && !self.tls) {
    ErrorCode error;
    const std::array parts{asio::buffer(first), asio::buffer(second)};
    const std::size_t count =
        second.empty() ? self.socket.write_some(parts[0], error) : self.socket.write_some(parts, error);
    if (error && error != asio::error::would_block) self.fail_output(error);
    self.bytes_sent += count;
    if (self.output_failed || count == first.size() + second.size()) return;
    const std::size_t of_first = std::min(count, first.size());
    first.remove_prefix(of_first);
    second.remove_prefix(count - of_first);
  }
  self.queued.append(first).append(second);
  if (!std::exchange(self.writing, true) && !self.opening) self.start_write();
}

std::size_t Stream::backlog() const { return impl_->outgoing.size() - impl_->outgoing_sent + impl_->queued.size(); }

bool Stream::output_failed() const { return impl_->output_failed; }

std::uint64_t Stream::bytes_sent() const { return impl_->bytes_sent; }

std::uint64_t Stream::progress() const {
  int unacknowledged = 0;
  ::ioctl(impl_->socket.native_handle(), SIOCOUTQ, &unacknowledged);
  return impl_->bytes_sent - static_cast<std::uint64_t>(unacknowledged);
}

void Stream::end_output() {
  if (std::exchange(impl_->output_ending, true)) return;
  if (!impl_->writing && !impl_->output_failed) impl_->finish_output();
}

bool Stream::has_grown() const { return impl_->capacity > small_buffer && !impl_->shrinking; }

void Stream::shrink() {
  Impl& self = *impl_;
  // The read under way holds the buffer, and to cancel it is to cancel a write too.
  if (!has_grown() || !self.reading || self.writing || self.opening || self.begin != self.end) return;
  self.shrinking = true;
  ErrorCode error;
  std::ignore = self.socket.cancel(error);
}

void Stream::close() {
  if (!impl_) return;
  impl_->signal = nullptr;
  ErrorCode error;
  std::ignore = impl_->socket.close(error);
  impl_.reset();
}

void Stream::abort() {
  if (!impl_) return;
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(impl_->socket.native_handle(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  close();
}

}  // namespace idemproxy::net
