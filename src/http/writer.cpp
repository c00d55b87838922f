#include "idemproxy/http/writer.hpp"

#include "idemproxy/http/format.hpp"

namespace idemproxy::http {

namespace {

/// Room for a common head and a small body, from the allocator's quickest path.
constexpr std::size_t first_capacity = 1000;
constexpr std::size_t most_gathered = 16 * 1024;

}  // namespace

std::string& Writer::text() {
  if (text_.capacity() < first_capacity) text_.reserve(first_capacity);
  return text_;
}

void Writer::write(std::string_view piece) {
  if (piece.empty()) return;
  if (chunked_) append_chunk_header(text_, piece.size());
  if (text_.size() + piece.size() <= most_gathered) {
    text_ += piece;
  } else {
    send(piece);
  }
  if (chunked_) text_ += "\r\n";
}

void Writer::write_slices(std::string_view& body) {
  while (!body.empty() && !blocked()) {
    const std::string_view slice = body.substr(0, slice_size);
    write(slice);
    body.remove_prefix(slice.size());
  }
}

void Writer::finish(std::string_view trailers) {
  if (chunked_) append(text_, "0\r\n", trailers, "\r\n");
}

void Writer::flush() {
  if (!text_.empty()) send({});
}

void Writer::send(std::string_view piece) {
  if (stream_) stream_.send(text_, piece);
  text_.clear();
  has_sent_ = true;
}

}  // namespace idemproxy::http
