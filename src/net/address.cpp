#include "address.hpp"

#include <netdb.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <memory>

#include "idemproxy/core/text.hpp"

namespace idemproxy::net {

namespace {

Resolved get_addresses(const std::string& host, std::uint16_t port, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int failure = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first);
  if (failure != 0) return {.error = ::gai_strerror(failure)};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  Resolved resolved;
  for (const addrinfo* found = first; found != nullptr; found = found->ai_next) {
    Address& address = resolved.addresses.emplace_back();
    address.size = found->ai_addrlen;
    std::memcpy(&address.storage, found->ai_addr, address.size);
  }
  return resolved;
}

Address unix_address(const std::string& path) {
  Address address{.size = sizeof(sockaddr_un)};
  sockaddr_un named{.sun_family = AF_UNIX};
  path.copy(named.sun_path, sizeof named.sun_path - 1);
  std::memcpy(&address.storage, &named, sizeof named);
  return address;
}

}  // namespace

Endpoint Address::endpoint() const {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(get(), size, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  std::string_view text = host.data();
  // An IPv4 client of an IPv6 listener.
  if (text.find('.') != std::string_view::npos && text.starts_with("::ffff:")) text.remove_prefix(text.rfind(':') + 1);
  return {.host = std::string(text), .port = parse_number<std::uint16_t>(port.data()).value_or(0)};
}

bool Address::operator==(const Address& other) const {
  return size == other.size && std::memcmp(get(), other.get(), size) == 0;
}

std::vector<Address> fixed_addresses(const Endpoint& endpoint) {
  if (!endpoint.unix_path.empty()) return {unix_address(endpoint.unix_path)};
  const auto numeric = [&](const std::string& host) {
    return get_addresses(host, endpoint.port, AI_NUMERICHOST).addresses;
  };
  if (!equals_ignoring_case(endpoint.host, "localhost")) return numeric(endpoint.host);
  // As RFC 6761 has it, and a minimal system may have no hosts file.
  return {numeric("127.0.0.1").at(0), numeric("::1").at(0)};
}

Resolved look_up(const Endpoint& endpoint) { return get_addresses(endpoint.host, endpoint.port, 0); }

}  // namespace idemproxy::net
