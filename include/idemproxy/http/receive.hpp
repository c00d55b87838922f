#pragma once

#include <cstddef>
#include <string>

#include "idemproxy/async/task.hpp"
#include "idemproxy/http/reader.hpp"
#include "idemproxy/net/stream.hpp"

namespace idemproxy::http {

/// Gives the stream's input to the reader, and asks the stream for more if that is needed.
Progress poll_head(net::Stream& stream, Reader& reader);
/// The same for a body. The piece lasts until the next call. A body that was cut short is `malformed`.
Progress poll_body(net::Stream& stream, Reader& reader, std::string_view& piece);

/// Reads a whole message, past any interim responses. `signal` is the one that watches the stream.
/// It gives `need_input` if the deadline passes, or the stream ends before a head.
Task<Progress> receive(net::Stream& stream, Signal& signal, Reader& reader, std::string& body, std::size_t max_body,
                       Instant deadline);

}  // namespace idemproxy::http
