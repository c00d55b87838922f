#pragma once

#include <chrono>
#include <functional>

namespace idemproxy::test {

using namespace std::chrono_literals;
using Milliseconds = std::chrono::milliseconds;

/// How long a test waits for something that should happen. Only a failing test waits it out.
inline constexpr Milliseconds patience = 20s;

/// Polls until the condition holds. False if the time ran out first.
[[nodiscard]] bool wait_until(const std::function<bool()>& condition, Milliseconds limit = patience);

}  // namespace idemproxy::test
