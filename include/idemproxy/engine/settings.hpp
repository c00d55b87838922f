#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "idemproxy/core/record.hpp"
#include "idemproxy/http/url.hpp"

namespace idemproxy::engine {

using EncryptionKey = std::array<unsigned char, 32>;

struct Settings {
  Duration lease = 10s;
  /// The first writes; all read.
  std::vector<EncryptionKey> encryption_keys;
};

struct ReconcileEndpoint {
  http::Url url;
  std::string token;
};

/// How one route's records live.
struct Policy {
  /// The route's name in records and metrics: its pattern, or `default`.
  std::string route = "default";
  Retention retention;
  Duration wait = 10s;
  bool retry_unknown = false;
  std::optional<ReconcileEndpoint> reconcile;
};

}  // namespace idemproxy::engine
