#pragma once

#include <cstdint>
#include <string>

namespace idemproxy::net {

struct Endpoint {
  /// A name or an IP address, without brackets.
  std::string host;
  std::uint16_t port = 0;
  /// If set, a Unix socket in place of the host and port.
  std::string unix_path;

  /// `host:port`, `[::1]:port` or `unix:PATH`.
  std::string text() const;

  bool operator==(const Endpoint&) const = default;
};

}  // namespace idemproxy::net
