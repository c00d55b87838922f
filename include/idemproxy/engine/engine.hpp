#pragma once

#include <memory>
#include <string_view>

#include "idemproxy/engine/attempt.hpp"
#include "idemproxy/engine/context.hpp"
#include "idemproxy/engine/leases.hpp"
#include "idemproxy/engine/settings.hpp"
#include "idemproxy/engine/settler.hpp"
#include "idemproxy/engine/waiters.hpp"

namespace idemproxy::engine {

class Engine;

/// A request's claim to a key.
struct Claim {
  Id reference;
  Id proof;
  Fingerprint fingerprint;
  std::string_view key;
  std::string_view method;
  std::string_view path;
  /// Use records of their own, keep no response and never wait.
  bool observe = false;
};

/// The right to send a key's request once. Its lease is renewed for as long as it lives. If it is dropped, the record
/// is released if nothing was sent, and unknown if no ending has come.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&&) noexcept = default;
  Reservation& operator=(Reservation&& other) noexcept;
  ~Reservation();

 private:
  friend class Engine;

  Engine* engine_ = nullptr;
  std::unique_ptr<Attempt> attempt_;
};

struct Admission {
  /// `executed` comes with the reservation, `replayed` with the record's response. All else is a refusal.
  Outcome outcome = Outcome::store_unavailable;
  /// With `needs_meaning` or `needs_its_salt` nothing is decided: add that to the claim, and ask again.
  Match match = Match::same;
  Reservation reservation;
  /// The record that holds the key, or null. Most requests find none, and each keeps this while it runs.
  std::unique_ptr<Record> record;
  Budget::Share memory;
  Elapsed store_time{};
};

struct Run {
  /// `sent`, or why nothing was.
  enum class Status : std::uint8_t { sent, unreachable, lease_lost };

  Status status = Status::sent;
  Elapsed store_time{};
};

/// Keeps the promise: of the requests with one reference, at most one that may take effect reaches the upstream.
/// One for each thread. It must outlive its reservations.
class Engine {
 public:
  explicit Engine(const Context& context);

  /// The arguments must outlive the task.
  Task<Admission> admit(const Claim& claim, const Policy& policy);

  /// Forwards the request and settles its record. With a healthy store, the ending is stored when this returns.
  Task<Run> run(Reservation reservation, Forwarder& forwarder);

  const Context& context() const { return context_; }
  /// Endings that the store has not taken yet.
  std::size_t unsaved() const { return settler_.unsaved(); }

 private:
  friend class Reservation;
  struct Admitting;

  Task<store::Result> reserve_or_read(Admitting& admitting);
  Task<> load_response(Admission& admission);
  void abandon(std::unique_ptr<Attempt> attempt);

  Context context_;
  Leases leases_;
  Waiters waiters_;
  Settler settler_;
};

}  // namespace idemproxy::engine
