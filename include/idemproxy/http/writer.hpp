#pragma once

#include <string>
#include <string_view>

#include "idemproxy/core/field.hpp"
#include "idemproxy/net/stream.hpp"

namespace idemproxy::http {

/// Gathers one message's head and body, so that what is ready together goes out in one write.
class Writer {
 public:
  /// The most of a body in memory that is offered to a stream at once, and so the most that its backlog copies.
  static constexpr std::size_t slice_size = 128 * 1024;

  /// What is written to a closed stream is dropped.
  explicit Writer(net::Stream& stream) : stream_(stream) {}

  /// What has been gathered, for a head to be appended to.
  std::string& text();
  void set_chunked(bool chunked) { chunked_ = chunked; }
  bool chunked() const { return chunked_; }

  /// A large piece goes out at once, without a copy.
  void write(std::string_view piece);
  /// Writes slices for as long as the stream takes them, and removes them from `body`.
  void write_slices(std::string_view& body);
  /// `trailers` are header lines, each ending in CRLF. Only a chunked body can carry them.
  void finish(std::string_view trailers = {});
  void flush();
  void discard() { text_.clear(); }

  /// Whether any byte has gone to the stream.
  bool has_sent() const { return has_sent_; }
  /// Whether the stream has a backlog, so that nothing more should be written for now.
  bool blocked() const { return stream_ && stream_.backlog() != 0 && !stream_.output_failed(); }

 private:
  void send(std::string_view piece);

  net::Stream& stream_;
  std::string text_;
  bool chunked_ = false;
  bool has_sent_ = false;
};

}  // namespace idemproxy::http
