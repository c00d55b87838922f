#pragma once

#include "exchange.hpp"

namespace idemproxy::proxy {

/// Works out as much of a claim's fingerprint as the store's answers call for. A retry nearly always has the first
/// request's bytes, and then needs no meaning.
class Fingerprinting {
 public:
  Fingerprinting(const Exchange& exchange, engine::Claim& claim);

  /// Adds what the fingerprint lacks. Any thread may run it.
  void operator()();
  /// Whether the claim must be made again, once more is added.
  bool falls_short(const engine::Admission& admission);

 private:
  const Exchange& exchange_;
  Fingerprint& fingerprint_;
  /// Set while the exact digest is to be worked out.
  std::optional<Id> salt_;
  bool lacks_meaning_;
};

}  // namespace idemproxy::proxy
