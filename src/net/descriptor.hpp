#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace idemproxy::net {

inline std::error_code last_error() { return {errno, std::generic_category()}; }

/// Gives the result of a system call that must not fail.
inline int or_throw(int result) {
  if (result < 0) throw std::system_error(last_error());
  return result;
}

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace idemproxy::net
