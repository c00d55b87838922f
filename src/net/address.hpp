#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

#include "idemproxy/net/endpoint.hpp"

namespace idemproxy::net {

/// A socket's address, as the kernel takes it.
struct Address {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  /// Of an IP address.
  Endpoint endpoint() const;

  bool operator==(const Address& other) const;
};

struct Resolved {
  /// Empty on failure.
  std::vector<Address> addresses;
  std::string error;
};

/// Empty for a name that must be looked up.
std::vector<Address> fixed_addresses(const Endpoint& endpoint);
/// It blocks.
Resolved look_up(const Endpoint& endpoint);

}  // namespace idemproxy::net
