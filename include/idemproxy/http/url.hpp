#pragma once

#include <string>
#include <string_view>

#include "idemproxy/net/endpoint.hpp"

namespace idemproxy::http {

struct Url {
  net::Endpoint endpoint;
  bool tls = false;
  /// For the `Host` header.
  std::string authority;
  /// The path and query, starting with a slash.
  std::string target;

  bool operator==(const Url&) const = default;
};

/// Reads `http://...`, `https://...` or `unix:PATH`. Throws std::invalid_argument, which names the fault.
Url parse_url(std::string_view text);

}  // namespace idemproxy::http
