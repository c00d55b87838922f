#pragma once

#include <map>
#include <string>
#include <string_view>

#include "idemproxy/http/pool.hpp"
#include "idemproxy/http/url.hpp"

namespace idemproxy::http {

struct Call {
  std::string_view method = "GET";
  /// Header lines, each ending in CRLF, other than `Host` and the framing.
  std::string headers;
  std::string body;
  Duration timeout = 5s;
  std::size_t max_response = 1024 * 1024;
};

struct Reply {
  /// 0 if there was no whole answer, with the cause in `error`.
  int status = 0;
  std::string error;
  std::string reason;
  /// End-to-end headers but for `Content-Length`.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
};

/// For the proxy's own small requests, all of which are safe to send twice.
class Client {
 public:
  /// `ca_file` is for `https` URLs, and empty for the system's authorities.
  Client(net::Loop& loop, std::string ca_file) : loop_(loop), ca_file_(std::move(ca_file)) {}

  /// The URL must outlive the task.
  Task<Reply> fetch(const Url& url, Call call);

 private:
  /// Throws std::runtime_error if `ca_file` cannot be read.
  Pool& pool_for(const Url& url);

  net::Loop& loop_;
  std::string ca_file_;
  std::map<std::string, Pool> pools_;
};

}  // namespace idemproxy::http
