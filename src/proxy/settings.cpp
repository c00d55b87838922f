#include "idemproxy/proxy/settings.hpp"

namespace idemproxy::proxy {

std::vector<std::string> Settings::patterns() const {
  std::vector<std::string> all;
  all.reserve(routes.size());
  for (const Route& route : routes) all.push_back(route.policy.route);
  return all;
}

}  // namespace idemproxy::proxy
