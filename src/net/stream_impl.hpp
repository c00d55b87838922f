#pragma once

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <memory>
#include <string>

#include "idemproxy/net/loop.hpp"
#include "idemproxy/net/stream.hpp"
#include "idemproxy/net/tls.hpp"

namespace idemproxy::net {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;
using Protocol = asio::generic::stream_protocol;
using Socket = asio::basic_stream_socket<Protocol, asio::io_context::executor_type>;

/// Shared with the operations under way, which may end after the stream is closed.
struct Stream::Impl : std::enable_shared_from_this<Impl> {
  explicit Impl(Loop& owner) : loop(owner), socket(owner.context().get_executor()) {}

  /// Reads and writes wait until the handshake is over. A client names the `host` that it expects.
  void start_tls(TlsContext context, const std::string* host);
  void start_read();
  void start_write();
  void finish_output();
  void fail_output(const ErrorCode& error);
  void make_room();
  void wake();

  Loop& loop;
  Socket socket;
  TlsContext tls_context;
  std::unique_ptr<asio::ssl::stream<Socket&>> tls;
  Signal* signal = nullptr;
  /// Connecting or shaking hands.
  bool opening = false;
  ErrorCode opening_error;

  std::unique_ptr<char[]> buffer;
  std::size_t capacity = 0;
  std::size_t begin = 0;
  std::size_t end = 0;
  bool reading = false;
  bool shrinking = false;
  bool input_ended = false;
  bool input_broken = false;
  bool reset = false;

  /// A write refers to `outgoing`, so what is sent meanwhile goes to `queued`.
  std::string outgoing;
  std::size_t outgoing_sent = 0;
  std::string queued;
  std::uint64_t bytes_sent = 0;
  bool writing = false;
  bool output_ending = false;
  bool output_failed = false;
};

}  // namespace idemproxy::net
