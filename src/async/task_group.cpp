#include "idemproxy/async/task_group.hpp"

namespace idemproxy {

/// A coroutine that is in the group's list for as long as it lives, and frees itself when it ends.
struct TaskGroup::Member {
  struct promise_type {
    promise_type(TaskGroup& owner, Task<>& /*task*/)
        : group(owner),
          entry(owner.running_.insert(owner.running_.end(), std::coroutine_handle<promise_type>::from_promise(*this))) {
    }
    promise_type(const promise_type&) = delete;
    promise_type& operator=(const promise_type&) = delete;
    ~promise_type() { group.running_.erase(entry); }

    Member get_return_object() { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }

    TaskGroup& group;
    std::list<std::coroutine_handle<>>::iterator entry;
  };
};

TaskGroup::Member TaskGroup::watch(Task<> task) { co_await task; }

void TaskGroup::add(Task<> task) { watch(std::move(task)); }

void TaskGroup::cancel() {
  while (!running_.empty()) running_.back().destroy();
}

}  // namespace idemproxy
