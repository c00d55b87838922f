#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "support/temp_dir.hpp"
#include "support/wait.hpp"

namespace idemproxy::test {

using Arguments = std::vector<std::string>;

Arguments operator+(Arguments first, const Arguments& second);

struct ProcessOptions {
  /// `NAME=value` items, added to the test's own environment less its `IDEMPROXY_*` variables.
  std::vector<std::string> environment;
  /// The working directory. Unless given, it is a new temporary one.
  std::string directory;
  std::string input;
  /// Takes the place of the captured standard output: a pipe that nobody reads, for example.
  int output_descriptor = -1;
  /// The soft and hard limit on open files, or 0 to inherit them.
  unsigned max_descriptors = 0;
};

/// A child process whose output is captured. It is killed with this object, or with the test if that crashes.
class Process {
 public:
  /// The program is looked up in `PATH`. One that cannot be started ends with status 127.
  explicit Process(const Arguments& command, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  int pid() const { return pid_; }
  bool running() const { return status_ < 0; }
  void signal(int number) const;
  /// Sends SIGSTOP, and returns once the process stands still.
  void pause() const;
  void resume() const;
  /// Sends SIGKILL, and returns once the process has gone.
  void kill() const;
  /// The exit status, or 128 plus the signal that ended it. Nothing if it still runs after `limit`.
  std::optional<int> wait(Milliseconds limit = patience) const;

  /// All that it has written so far.
  std::string out() const;
  std::string err() const;
  [[nodiscard]] bool wait_for_out(std::string_view text) const;
  [[nodiscard]] bool wait_for_err(std::string_view text) const;

 private:
  void start(const Arguments& command, const ProcessOptions& options);

  TempDir files_;
  std::atomic<int> pid_ = 0;
  std::atomic<int> status_ = -1;
  std::thread parent_;
};

struct Finished {
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs a program to its end. Throws if that takes longer than `limit`.
Finished run(const Arguments& command, const ProcessOptions& options = {}, Milliseconds limit = patience);

}  // namespace idemproxy::test
