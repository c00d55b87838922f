#include "support/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <stdexcept>

namespace idemproxy::test {
namespace {

std::vector<char*> pointers_to(Arguments& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Arguments inherited_environment() {
  Arguments kept;
  for (char** item = environ; *item != nullptr; ++item) {
    if (!std::string_view(*item).starts_with("IDEMPROXY_")) kept.emplace_back(*item);
  }
  return kept;
}

void redirect(int descriptor, const std::string& path, int flags) { dup2(open(path.c_str(), flags), descriptor); }

int status_of(int pid) {
  siginfo_t ending{};
  // WNOWAIT leaves a zombie, so that the id cannot pass to another process while we may still signal it.
  while (waitid(P_PID, static_cast<id_t>(pid), &ending, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
  }
  return ending.si_code == CLD_EXITED ? ending.si_status : 128 + ending.si_status;
}

}  // namespace

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Process::Process(const Arguments& command, const ProcessOptions& options) {
  // The kernel kills the child when the thread that forked it ends, so it gets a thread that lasts as long as it does.
  parent_ = std::thread([this, command, options] {
    start(command, options);
    pid_.notify_one();
    if (pid_ > 0) status_ = status_of(pid_);
  });
  pid_.wait(0);
  if (pid_ > 0) return;
  parent_.join();
  throw std::runtime_error("cannot fork for " + command.front());
}

void Process::start(const Arguments& command, const ProcessOptions& options) {
  Arguments words = command;
  Arguments variables = options.environment + inherited_environment();
  const std::vector<char*> argv = pointers_to(words);
  const std::vector<char*> envp = pointers_to(variables);
  const std::string in = files_.write("stdin", options.input);
  const std::string out = files_.write("stdout", "");
  const std::string err = files_.write("stderr", "");
  const std::string directory = options.directory.empty() ? files_.path() : options.directory;
  const rlimit descriptors{options.max_descriptors, options.max_descriptors};

  if (const int child = fork(); child != 0) {
    pid_ = child;
    return;
  }
  // Other threads may hold locks, the allocator's too: only system calls from here on.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGPIPE, SIG_DFL);
  redirect(STDIN_FILENO, in, O_RDONLY);
  redirect(STDOUT_FILENO, out, O_WRONLY | O_APPEND);
  redirect(STDERR_FILENO, err, O_WRONLY | O_APPEND);
  if (options.output_descriptor >= 0) dup2(options.output_descriptor, STDOUT_FILENO);
  closefrom(STDERR_FILENO + 1);
  if (options.max_descriptors != 0) setrlimit(RLIMIT_NOFILE, &descriptors);
  if (chdir(directory.c_str()) == 0) execvpe(argv.front(), argv.data(), envp.data());
  _exit(127);
}

Process::~Process() {
  signal(SIGKILL);
  parent_.join();
  waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const { ::kill(pid_, number); }

void Process::pause() const {
  signal(SIGSTOP);
  siginfo_t change{};
  waitid(P_PID, static_cast<id_t>(pid()), &change, WSTOPPED | WEXITED | WNOWAIT);
}

void Process::resume() const { signal(SIGCONT); }

void Process::kill() const {
  signal(SIGKILL);
  if (!wait()) throw std::runtime_error("a process outlived SIGKILL");
}

std::optional<int> Process::wait(Milliseconds limit) const {
  if (!wait_until([this] { return !running(); }, limit)) return std::nullopt;
  return status_.load();
}

std::string Process::out() const { return read_file(files_.file("stdout")); }

std::string Process::err() const { return read_file(files_.file("stderr")); }

bool Process::wait_for_out(std::string_view text) const {
  return wait_until([&] { return out().find(text) != std::string::npos; });
}

bool Process::wait_for_err(std::string_view text) const {
  return wait_until([&] { return err().find(text) != std::string::npos; });
}

Finished run(const Arguments& command, const ProcessOptions& options, Milliseconds limit) {
  const Process process(command, options);
  const std::optional<int> status = process.wait(limit);
  if (!status) throw std::runtime_error(command.front() + " did not end:\n" + process.err());
  return {*status, process.out(), process.err()};
}

}  // namespace idemproxy::test
