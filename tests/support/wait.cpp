#include "support/wait.hpp"

#include <algorithm>
#include <thread>

namespace idemproxy::test {

bool wait_until(const std::function<bool()>& condition, Milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (Milliseconds pause = 1ms; !condition(); pause = std::min(pause * 2, 25ms)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace idemproxy::test
