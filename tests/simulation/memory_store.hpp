#pragma once

#include <map>
#include <string>
#include <utility>

#include "idemproxy/store/store.hpp"

namespace idemproxy::simulation {

/// What a store holds, and its steps, without any delay or fault.
class Memory {
 public:
  store::Result apply(const store::Step& step, WallTime now) {
    using enum store::Action;
    const Slot slot{step.kind, step.id};
    const auto found = values_.find(slot);
    const bool present = found != values_.end() && found->second.expires_at > now;
    if (!present && step.action != reserve && step.action != put) return {.status = store::Status::absent, .now = now};
    if (present && (step.action == read || !found->second.bytes.starts_with(step.expected))) {
      return {.status = store::Status::held, .value = found->second.bytes, .now = now};
    }
    if (step.action == erase) {
      values_.erase(found);
    } else {
      values_[slot] = {stamped(step.value, now), now + step.ttl, step.open};
    }
    return {.status = present ? store::Status::applied : store::Status::created, .now = now};
  }

  store::Page list_open(WallTime now) const {
    store::Page page{.now = now};
    for (const auto& [slot, value] : values_) {
      if (value.open && value.expires_at > now) page.entries.push_back({slot.second, value.bytes});
    }
    return page;
  }

  static std::string stamped(std::string value, WallTime now) {
    for (int shift = 56; shift >= 0; shift -= 8) value += static_cast<char>(now.time_since_epoch().count() >> shift);
    return value;
  }

 private:
  using Slot = std::pair<store::Kind, Id>;

  struct Value {
    std::string bytes;
    WallTime expires_at;
    bool open = false;
  };

  std::map<Slot, Value> values_;
};

/// A store that answers at once.
class InstantStore final : public store::Store {
 public:
  InstantStore(Memory& memory, const WallTime& now) : memory_(memory), now_(now) {}

  Task<store::Result> apply(store::Step step) override { co_return memory_.apply(step, now_); }
  Task<std::optional<store::Page>> list_open(std::optional<Id> /*after*/, std::size_t /*limit*/) override {
    co_return memory_.list_open(now_);
  }
  Task<store::Health> health() override {
    const store::Health usable{.usable = true};
    co_return usable;
  }

 private:
  Memory& memory_;
  const WallTime& now_;
};

}  // namespace idemproxy::simulation
