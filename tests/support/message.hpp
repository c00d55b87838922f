#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/socket.hpp"

// HTTP/1.1 for tests. It shares no code with the product, so that the two cannot share a mistake.
namespace idemproxy::test {

using Header = std::pair<std::string, std::string>;

/// In the order and letter case of the wire. Names are looked up in any case.
struct Headers : std::vector<Header> {
  using vector::vector;

  std::vector<std::string> all(std::string_view name) const;
  /// The first value, or empty.
  std::string get(std::string_view name) const;
  bool has(std::string_view name) const { return !all(name).empty(); }
  void remove(std::string_view name);
};

struct Request {
  std::string method = "GET";
  std::string target = "/";
  Headers headers;
  std::string body;
  Headers trailers;
  std::string version = "HTTP/1.1";

  std::string header(std::string_view name) const { return headers.get(name); }
  /// A copy that has this header in place of any of that name.
  Request with(const std::string& name, const std::string& value) const;
  Request to(std::string other_target) const;
  /// For the wire. `Host` and the framing are added unless given. Trailers make the body chunked.
  std::string text() const;
};

struct Response {
  /// 0 if no whole head arrived.
  int status = 0;
  Headers headers;
  std::string body;
  Headers trailers;
  /// Whether the body reached the end that its framing promised.
  bool complete = false;
  /// The 1xx responses that came first.
  std::vector<Response> interim;

  std::string header(std::string_view name) const { return headers.get(name); }
  bool replayed() const { return header("X-Idempotent-Replay") == "true"; }
  /// The first member of this name in a JSON body, at any depth: a string without its quotes, or a number or literal.
  std::string json(std::string_view name) const;
  /// For the wire. The framing is added unless given. Trailers make the body chunked.
  std::string text() const;
};

std::ostream& operator<<(std::ostream& out, const Response& response);

Request get(std::string target);
/// A POST of JSON to `/orders`, with this idempotency key.
Request keyed(const std::string& key, std::string body = R"({"amount":100})");

/// One chunk of a chunked body. The empty one ends the body.
std::string chunk(std::string_view data);

/// These give false if the stream ended too soon.
bool read_head(Socket& socket, Request& request);
bool read_body(Socket& socket, Request& request);

/// Reads up to the end of the final head (or a 101), leaving the body in the socket.
Response read_response_head(Socket& socket);
/// Reads the rest of the body, and sets `complete`.
void read_body(Socket& socket, Response& response);
/// The data of the next chunk. Empty for the last one, and nothing if the stream ended.
std::optional<std::string> read_chunk(Socket& socket);
Response read_response(Socket& socket);

/// Sends a request and reads its response.
Response round_trip(Socket& socket, const Request& request);
/// The same, on a connection of its own.
Response fetch(const Address& address, const Request& request);

}  // namespace idemproxy::test
