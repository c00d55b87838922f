#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "idemproxy/core/outcome.hpp"
#include "idemproxy/identity/request.hpp"

namespace idemproxy::identity {

struct KeySource {
  enum class Place : std::uint8_t { header, json, form };

  Place place = Place::header;
  /// A header's name, a JSON pointer or a form field's name.
  std::string name = "Idempotency-Key";

  bool operator==(const KeySource&) const = default;
};

struct FoundKey {
  enum class Status : std::uint8_t { absent, valid, invalid };

  Status status = Status::absent;
  std::string key;
  /// For an invalid key: a fixed sentence that names the fault.
  std::string_view fault;
};

/// Whether it is a JSON pointer to a value inside the document.
bool is_key_pointer(std::string_view text);

/// Looks at the body only if the source is in it.
FoundKey find_key(const Request& request, const KeySource& source, Dialect dialect);

}  // namespace idemproxy::identity
