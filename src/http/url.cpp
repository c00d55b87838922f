#include "idemproxy/http/url.hpp"

#include <sys/un.h>

#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>
#include <stdexcept>

#include "idemproxy/core/text.hpp"

namespace idemproxy::http {
namespace {

Url parse_socket_path(std::string_view path) {
  if (path.starts_with("///")) path.remove_prefix(2);
  if (path.empty()) throw std::invalid_argument("unix: needs the path of a socket");
  if (path.size() >= sizeof(sockaddr_un::sun_path)) {
    throw std::invalid_argument("the socket's path is longer than the 107 bytes that the system allows");
  }
  return {.endpoint = {.unix_path = std::string(path)}, .authority = "localhost", .target = "/"};
}

std::uint16_t port_of(const boost::urls::url_view& url, bool tls) {
  if (!url.has_port()) return tls ? 443 : 80;
  const std::optional<std::uint16_t> port = parse_number<std::uint16_t>(url.port());
  if (port.value_or(0) == 0) throw std::invalid_argument("the port must be a number from 1 to 65535");
  return *port;
}

}  // namespace

// No fault quotes the text, which may hold a password.
Url parse_url(std::string_view text) {
  if (starts_with_ignoring_case(text, "unix:")) return parse_socket_path(text.substr(5));
  const bool tls = starts_with_ignoring_case(text, "https://");
  if (!tls && !starts_with_ignoring_case(text, "http://")) {
    throw std::invalid_argument("it must start with http://, https:// or unix:");
  }
  const auto parsed = boost::urls::parse_uri(text);
  if (!parsed) throw std::invalid_argument("it is not a valid URL: check the host and port, and escape any spaces");
  const boost::urls::url_view& url = *parsed;
  if (url.has_userinfo()) throw std::invalid_argument("it cannot hold a user name or password");
  if (url.has_fragment()) throw std::invalid_argument("it cannot have a fragment (#)");
  if (url.encoded_host().empty()) throw std::invalid_argument("it names no host");

  std::string target(url.encoded_target());
  if (!target.starts_with('/')) target.insert(0, 1, '/');
  return {.endpoint = {.host = url.host_address(), .port = port_of(url, tls)},
          .tls = tls,
          .authority = std::string(url.encoded_host_and_port()),
          .target = std::move(target)};
}

}  // namespace idemproxy::http
