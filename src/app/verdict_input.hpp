#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "command_line.hpp"
#include "idemproxy/engine/verdict.hpp"

namespace idemproxy::app {

struct VerdictInput {
  /// Each is `executed` or `not_executed`, and has its attempt and a reference that no other has.
  std::vector<engine::Verdict> verdicts;
  /// Records without a verdict, with `pending`, or that repeat an earlier line.
  std::size_t skipped = 0;
  /// Each names its line.
  std::vector<std::string> problems;
};

/// From the file that `--from` names, or else from the flags. Throws std::invalid_argument.
VerdictInput read_verdicts(const Invocation& invocation);

}  // namespace idemproxy::app
