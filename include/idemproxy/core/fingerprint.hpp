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

/// A digest of a request's bytes.
struct Exact {
  Id digest;
  /// The random key under which a long body went into the digest. No client may learn it.
  std::optional<Id> salt;

  bool operator==(const Exact&) const = default;
};

struct Fingerprint {
  /// Two requests that share it match, whatever their meanings say.
  Exact exact;
  /// Left out of a likely retry: most retries match on `exact`.
  std::optional<Meaning> meaning;
};

}  // namespace idemproxy
