#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace idemproxy {

/// A limit that all threads share, in bytes or in requests.
class Budget {
 public:
  /// Shares above this size leave an eighth of the budget alone, so that large bodies cannot crowd out small ones.
  static constexpr std::size_t small_share = 64 * 1024;

  /// A part of the budget, given back when it is destroyed.
  class Share {
   public:
    Share() = default;
    explicit Share(Budget& budget) : budget_(&budget) {}
    Share(Share&& other) noexcept : budget_(other.budget_), size_(std::exchange(other.size_, 0)) {}
    Share& operator=(Share&& other) noexcept;
    ~Share() { give_back(); }

    /// False, and nothing changes, if there is no room.
    [[nodiscard]] bool grow(std::size_t amount);
    void give_back();

   private:
    Budget* budget_ = nullptr;
    std::size_t size_ = 0;
  };

  explicit Budget(std::size_t limit) : limit_(limit) {}

  /// The most that one share can ever hold.
  std::size_t largest_share() const;

 private:
  std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
};

}  // namespace idemproxy
