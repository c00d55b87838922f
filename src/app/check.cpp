#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <iostream>
#include <system_error>

#include "commands.hpp"
#include "console.hpp"
#include "idemproxy/core/text.hpp"
#include "idemproxy/engine/random.hpp"
#include "open_store.hpp"

namespace idemproxy::app {
namespace {

/// Creating the file now would make it private to the user who runs the check.
int check_new_file(const std::filesystem::path& file) {
  if (std::filesystem::is_directory(file))
    throw std::runtime_error(concat("the store ", file.string(), " is a folder"));
  if (::access(file.parent_path().c_str(), W_OK | X_OK) != 0) {
    throw std::system_error(errno, std::generic_category(), concat("the store ", file.string(), " cannot be created"));
  }
  tell(concat("the store ", file.string(), " will be created when the proxy starts"));
  return 0;
}

/// A user who may only read passes the health check. The lock is one that nobody asks for, and expires by itself.
bool takes_writes(OpenStore& opened) {
  store::Step lock{.action = store::Action::put, .kind = store::Kind::lock, .id = engine::random_id(), .ttl = 1s};
  lock.expected = lock.value = lock.id.view();
  return opened.loop.run(opened.store->apply(std::move(lock))).changed();
}

int check_store(const config::Settings& settings) {
  const store::Location& location = settings.store.location;
  if (is_missing_file(location)) return check_new_file(std::filesystem::absolute(location.path));
  OpenStore opened(settings);
  for (const std::string& warning : opened.health.warnings) tell("warning: " + warning);
  if (opened.health.unsafe) throw std::invalid_argument(opened.health.problem);
  if (!takes_writes(opened)) {
    throw std::runtime_error(concat("the store ", location.text(),
                                    " answers, but a write failed: check its free space and this user's permissions"));
  }
  tell(concat("the store ", location.text(), " is ready"));
  return 0;
}

}  // namespace

int check_command(const Invocation& invocation, const config::Loaded& loaded) {
  std::cout << config::to_yaml(loaded) << std::flush;
  for (const std::string& warning : loaded.warnings) tell("warning: " + warning);
  return invocation.has("connect") ? check_store(loaded.settings) : 0;
}

}  // namespace idemproxy::app
