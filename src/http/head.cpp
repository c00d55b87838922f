#include "idemproxy/http/head.hpp"

namespace idemproxy::http {

bool is_hop_by_hop(std::string_view name) {
  const auto is = [&](std::string_view other) { return equals_ignoring_case(name, other); };
  return is("Connection") || is("Keep-Alive") || is("Proxy-Connection") || is("TE") || is("Transfer-Encoding") ||
         is("Upgrade");
}

bool Head::has_connection_option(std::string_view name) const {
  return std::ranges::any_of(connection_options,
                             [&](std::string_view option) { return equals_ignoring_case(option, name); });
}

bool is_end_to_end(const Field& field, const Head& response) {
  return !is_hop_by_hop(field.name) && (!response.has_connection_option(field.name) || field.is("Content-Length"));
}

}  // namespace idemproxy::http
