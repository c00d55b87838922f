#pragma once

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
  explicit Keys(std::string_view name_space);

  void append_name(std::string& out, Kind kind, const Id& id) const;
  std::string name(Kind kind, const Id& id) const;
  static std::optional<Id> id_in(std::string_view name);
  void append_index(std::string& out, std::size_t bucket) const;
  std::string index(std::size_t bucket) const;
  /// Written only to give WAIT something to wait for.
  std::string marker(std::size_t bucket) const;

 private:
  void append_prefix(std::string& out, std::size_t bucket) const;

  std::string prefix_;
};

}  // namespace idemproxy::store::redis
