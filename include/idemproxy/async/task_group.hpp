#pragma once

#include <coroutine>
#include <cstddef>
#include <list>

#include "idemproxy/async/task.hpp"

namespace idemproxy {

/// Owns tasks that nobody awaits, and cancels the unfinished ones when it is destroyed. An exception that escapes
/// from one ends the process.
class TaskGroup {
 public:
  TaskGroup() = default;
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  ~TaskGroup() { cancel(); }

  void add(Task<> task);
  /// Not from inside one of the group's tasks.
  void cancel();
  std::size_t size() const { return running_.size(); }

 private:
  struct Member;
  Member watch(Task<> task);

  std::list<std::coroutine_handle<>> running_;
};

}  // namespace idemproxy
