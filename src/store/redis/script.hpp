#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "call.hpp"
#include "connection.hpp"

namespace idemproxy::store::redis {

/// Calls of steps.lua and list.lua on one connection.
class Scripts {
 public:
  explicit Scripts(const Keys& keys) : keys_(keys) {}

  /// The batch is one scan, or steps. Redis leaves steps undone if its clock has passed `deadline`.
  void write(Connection& connection, const Calls& batch, WallTime deadline);
  /// Until a script has run, each call carries its source.
  void note_loaded(bool scan) { (scan ? list_loaded_ : steps_loaded_) = true; }
  void note_unloaded() { list_loaded_ = steps_loaded_ = false; }

 private:
  void write_steps(Connection& connection, const Calls& batch, WallTime deadline);

  const Keys& keys_;
  bool steps_loaded_ = false;
  bool list_loaded_ = false;
  // Kept for their capacity.
  std::string names_;
  std::string indexes_;
  std::string plan_;
  std::string terms_;
  std::vector<std::string_view> words_;
};

/// Both scripts end their reply with the clock.
std::optional<WallTime> clock_in(const redisReply& reply);

/// Fills in a step's result from its item in the reply.
void read_step(const redisReply& item, Result& result);
void read_scan(const redisReply& reply, Scan& scan);

/// What an error in place of a script's reply says.
enum class Fault : std::uint8_t { no_script, moved, ask, try_again, not_primary, refused, unknown };

Fault classify(std::string_view error);

}  // namespace idemproxy::store::redis
