#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>

#include "idemproxy/core/field.hpp"

namespace idemproxy {

/// Indexed by HTTP status.
using StatusSet = std::bitset<1000>;

/// What the end of an attempt does to its record.
enum class Disposition : std::uint8_t { complete, release, unknown };

/// Judges a whole, final response to a request for `target`.
Disposition judge_response(int status, Fields fields, std::string_view target, const StatusSet& release_statuses);

}  // namespace idemproxy
