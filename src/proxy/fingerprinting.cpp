#include "fingerprinting.hpp"

#include <atomic>
#include <bit>

#include "idemproxy/engine/random.hpp"

namespace idemproxy::proxy {

namespace {

/// Whether the process has probably seen this reference lately. It is only a hint of which step to try first.
bool note_reference(const Id& reference) {
  static std::array<std::atomic<std::uint16_t>, 1U << 16U> tags;
  const auto [slot, tag] = std::bit_cast<std::array<std::array<std::uint16_t, 2>, 4>>(reference.bytes)[0];
  const bool seen = tags[slot].load(std::memory_order_relaxed) == tag;
  tags[slot].store(tag, std::memory_order_relaxed);
  return seen;
}

/// The same for all of a process's requests, so that a retry which comes back here is hashed once.
const Id& own_salt() {
  static const Id salt = engine::random_id();
  return salt;
}

}  // namespace

// Beside the meaning of a heavy body, a look at the store costs nothing.
Fingerprinting::Fingerprinting(const Exchange& exchange, engine::Claim& claim)
    : exchange_(exchange),
      fingerprint_(claim.fingerprint),
      salt_(own_salt()),
      lacks_meaning_(!exchange.has_heavy_body() && !note_reference(claim.reference)) {}

void Fingerprinting::operator()() {
  const identity::Fingerprinter& fingerprinter = exchange_.lane.fingerprinter;
  if (salt_) fingerprint_.exact = fingerprinter.exact(exchange_.request(), *salt_);
  if (lacks_meaning_) fingerprint_.meaning = fingerprinter.meaning(exchange_.request());
}

bool Fingerprinting::falls_short(const engine::Admission& admission) {
  salt_ = admission.match == Match::needs_its_salt ? admission.record->fingerprint.exact.salt : std::nullopt;
  lacks_meaning_ = admission.match == Match::needs_meaning;
  return salt_ || lacks_meaning_;
}

}  // namespace idemproxy::proxy
