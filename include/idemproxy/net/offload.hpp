#pragma once

#include <functional>
#include <memory>

#include "idemproxy/net/loop.hpp"

namespace idemproxy::net {

/// A thread for work that would hold up a loop. It must be destroyed before the loops that use it.
class Offload {
 public:
  Offload();
  ~Offload();

  /// For work that owns all that it uses, and that nobody waits for.
  void start(std::function<void()> work);
  /// Cancelling the task while `work` runs blocks until it returns, so `work` may refer to the caller's variables.
  Task<> run(Loop& loop, std::function<void()> work);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace idemproxy::net
