#pragma once

#include <optional>

#include "idemproxy/core/id.hpp"

namespace idemproxy {

/// Digests of what a request means, however it was spelled. They are apart so that a conflict can say which differs.
struct Meaning {
  Id target;
  Id body;

  bool operator==(const Meaning&) const = default;
};

struct Fingerprint {
  /// A digest of the request's bytes. Two requests that share it match, whatever their meanings say.
  Id exact;
  /// Left out for as long as possible when the body is large: most retries match on `exact`.
  std::optional<Meaning> meaning;
};

}  // namespace idemproxy
