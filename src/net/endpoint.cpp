#include "idemproxy/net/endpoint.hpp"

#include "idemproxy/core/text.hpp"

namespace idemproxy::net {

std::string Endpoint::text() const {
  if (!unix_path.empty()) return concat("unix:", unix_path);
  if (host.find(':') != std::string::npos) return concat("[", host, "]:", std::to_string(port));
  return concat(host, ":", std::to_string(port));
}

}  // namespace idemproxy::net
