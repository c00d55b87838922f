#pragma once

#include <functional>
#include <optional>

#include "idemproxy/config/settings.hpp"

namespace idemproxy::app {

/// Reads the settings again for SIGHUP. It gives nothing, having logged why, if they are bad or must be refused.
/// Of what it gives, these take effect: `proxy` (but for the upstream and its options), the encryption keys, the
/// listener's certificate, `admin_token` and `log_level`.
using Reload = std::function<std::optional<config::Settings>()>;

/// Runs the proxy until SIGTERM or SIGINT, and gives the exit status.
int serve(const config::Settings& settings, const Reload& reload);

}  // namespace idemproxy::app
