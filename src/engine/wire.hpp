#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "idemproxy/core/bytes.hpp"
#include "idemproxy/core/id.hpp"
#include "idemproxy/core/time.hpp"

namespace idemproxy::engine {

// The two halves of the stored format's plain types. They have the same calls, so that one function describes a
// layout for both.

class WireWriter {
 public:
  explicit WireWriter(std::string& out) : out_(out) {}

  template <class Number>
  void number(Number value) {
    write_varint(std::back_inserter(out_), static_cast<std::uint64_t>(value));
  }
  template <class Number>
  void number(Number value, Number /*most*/) {
    number(value);
  }
  template <class List>
  void count(const List& list, std::size_t /*most*/) {
    number(list.size());
  }
  void time(Duration value) { number(value.count()); }
  void time(WallTime value) { time(value.time_since_epoch()); }
  void id(const Id& value) { out_ += value.view(); }
  void id(const std::optional<Id>& value) {
    number(value.has_value());
    if (value) id(*value);
  }
  void text(std::string_view value) {
    number(value.size());
    out_ += value;
  }

 private:
  std::string& out_;
};

/// After a fault it gives zeros, and stays failed.
class WireReader {
 public:
  explicit WireReader(std::string_view input) : rest_(input) {}

  template <class Number>
  void number(Number& value, Number most) {
    std::uint64_t read = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::string_view byte = take(shift < 63 ? 1 : std::string_view::npos);
      if (failed_) break;
      read |= (static_cast<std::uint64_t>(byte[0]) & 0x7FU) << shift;
      if ((static_cast<unsigned char>(byte[0]) & 0x80U) == 0) break;
    }
    failed_ = failed_ || read > static_cast<std::uint64_t>(most);
    value = static_cast<Number>(failed_ ? 0 : read);
  }
  void number(std::uint64_t& value) { number(value, largest); }
  void number(bool& value) { number(value, true); }
  template <class List>
  void count(List& list, std::size_t most) {
    std::size_t size = 0;
    number(size, most);
    list.resize(size);
  }
  void time(Duration& value) {
    std::uint64_t milliseconds = 0;
    number(milliseconds);
    value = Duration(milliseconds);
  }
  void time(WallTime& value) {
    Duration since_epoch;
    time(since_epoch);
    value = WallTime(since_epoch);
  }
  void id(Id& value) {
    const std::string_view bytes = take(Id::size);
    if (!failed_) value = Id::from_bytes(bytes);
  }
  void id(std::optional<Id>& value) {
    bool present = false;
    number(present);
    if (present) id(value.emplace());
  }
  void text(std::string& value) {
    std::uint64_t size = 0;
    number(size);
    value = take(size);
  }

  bool failed() const { return failed_; }
  std::string_view rest() const { return rest_; }

 private:
  static constexpr std::uint64_t largest = 1ULL << 60U;

  std::string_view take(std::size_t size) {
    failed_ = failed_ || size > rest_.size();
    if (failed_) return {};
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
  bool failed_ = false;
};

}  // namespace idemproxy::engine
