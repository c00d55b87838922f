#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "idemproxy/core/time.hpp"

namespace idemproxy {

/// Far enough from the limits of the clocks that a few may be added together.
inline constexpr Duration longest_duration = std::chrono::days(36'500);

/// Such as `250ms`, `1.5s`, `1h30m` or `90d`, up to `longest_duration`. Only `0` needs no unit.
std::optional<Duration> parse_duration(std::string_view text);
std::string duration_text(Duration duration);

/// Such as `4096`, `512KiB` or `10MB`, up to 1024 GiB.
std::optional<std::size_t> parse_size(std::string_view text);
std::string size_text(std::size_t bytes);

}  // namespace idemproxy
