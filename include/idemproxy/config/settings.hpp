#pragma once

#include <optional>
#include <string>

#include "idemproxy/engine/settings.hpp"
#include "idemproxy/net/endpoint.hpp"
#include "idemproxy/proxy/settings.hpp"
#include "idemproxy/store/backend.hpp"
#include "idemproxy/telemetry/access_log.hpp"
#include "idemproxy/telemetry/log.hpp"

namespace idemproxy::config {

/// Every option, sorted by the part that uses it.
struct Settings {
  net::Endpoint listen;
  std::string tls_cert;
  std::string tls_key;
  /// Unset for `off`.
  std::optional<net::Endpoint> admin_listen;
  std::string admin_token;
  unsigned threads = 1;
  std::size_t buffer_budget = 0;
  std::size_t max_in_flight = 0;
  Duration shutdown_delay = 0s;
  Duration shutdown_timeout = 0s;
  telemetry::AccessFormat access_log = telemetry::AccessFormat::json;
  telemetry::Level log_level = telemetry::Level::info;

  store::Settings store;
  engine::Settings engine;
  proxy::Settings proxy;
};

}  // namespace idemproxy::config
