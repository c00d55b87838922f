#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "idemproxy/store/store.hpp"

namespace idemproxy::store::redis {

/// Keys whose ids start with the same byte share a hash tag, and so a cluster's slot.
inline constexpr std::size_t bucket_count = 256;

inline std::size_t bucket_of(const Id& id) { return id.bytes[0]; }

std::size_t slot_of_bucket(std::size_t bucket);

/// The names of one namespace's keys. They are a stored format: see docs/storage-format.md.
class Keys {
 public:
  /// What follows the prefix in a value's key.
  class Suffix {
   public:
    Suffix(Kind kind, const Id& id);
    std::string_view view() const { return {text_.data(), text_.size()}; }

   private:
    std::array<char, 2 + 2 * Id::size> text_;
  };

  explicit Keys(std::string_view name_space);

  std::string_view prefix(std::size_t bucket) const;
  std::string name(Kind kind, const Id& id) const;
  static std::optional<Id> id_in(std::string_view name);
  std::string_view index(std::size_t bucket) const { return indexes_[bucket]; }
  /// Written only to give WAIT something to wait for.
  std::string marker(std::size_t bucket) const;

 private:
  std::array<std::string, bucket_count> indexes_;
};

}  // namespace idemproxy::store::redis
