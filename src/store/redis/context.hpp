#pragma once

#include "../journal.hpp"
#include "idemproxy/net/tls.hpp"
#include "idemproxy/store/backend.hpp"
#include "keys.hpp"

namespace idemproxy::store::redis {

/// What the parts of one thread's store share.
struct Context {
  net::Loop& loop;
  const Settings& settings;
  const Keys& keys;
  net::TlsContext tls;
  Journal& journal;

  Instant deadline() const { return loop.now() + settings.timeout; }
  bool clustered() const { return settings.location.type == Location::Type::cluster; }
};

}  // namespace idemproxy::store::redis
