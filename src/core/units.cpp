#include "idemproxy/core/units.hpp"

#include <array>
#include <cmath>
#include <span>

#include "idemproxy/core/text.hpp"

namespace idemproxy {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t worth;
};

// Largest first.
constexpr std::array<Unit, 5> time_units = {
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}}};
constexpr std::array<Unit, 8> size_units = {{{"GiB", 1U << 30U},
                                             {"GB", 1'000'000'000},
                                             {"MiB", 1U << 20U},
                                             {"MB", 1'000'000},
                                             {"KiB", 1U << 10U},
                                             {"KB", 1000},
                                             {"B", 1},
                                             {"", 1}}};

/// Removes a number and its unit from the start of `rest`, and gives their worth.
std::optional<double> take_quantity(std::string_view& rest, std::span<const Unit> units) {
  const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789."));
  rest.remove_prefix(digits.size());
  const std::string_view name = rest.substr(0, rest.find_first_of("0123456789"));
  rest.remove_prefix(name.size());
  const auto unit =
      std::ranges::find_if(units, [&](const Unit& u) { return equals_ignoring_case(u.name, trim(name)); });
  const std::optional<double> number = parse_number<double>(digits);
  if (!number || unit == units.end()) return std::nullopt;
  return *number * static_cast<double>(unit->worth);
}

}  // namespace

std::optional<Duration> parse_duration(std::string_view text) {
  if (text == "0") return 0s;
  // `3M` may well mean months, and three minutes in their place would lose records.
  if (text.empty() || text != to_lower(text)) return std::nullopt;
  double total = 0;
  while (!text.empty()) {
    const std::optional<double> part = take_quantity(text, time_units);
    if (!part) return std::nullopt;
    total += *part;
  }
  if (total > static_cast<double>(longest_duration.count())) return std::nullopt;
  return Duration(std::llround(total));
}

std::string duration_text(Duration duration) {
  if (duration <= 0s) return "0s";
  std::string text;
  auto rest = static_cast<std::uint64_t>(duration.count());
  // As people write them: `60s`, `650s`, `5m`, `36h`, `30d`.
  const bool in_seconds = duration <= 1min || (duration < 1h && duration % 1min != 0s);
  const std::size_t largest_unit = in_seconds ? 3 : duration < 48h ? 1 : 0;
  for (const Unit& unit : std::span(time_units).subspan(largest_unit)) {
    if (rest >= unit.worth) append(text, std::to_string(rest / unit.worth), unit.name);
    rest %= unit.worth;
  }
  return text;
}

std::optional<std::size_t> parse_size(std::string_view text) {
  const std::optional<double> bytes = take_quantity(text, size_units);
  if (!bytes || !text.empty() || *bytes > 0x1p40) return std::nullopt;
  return static_cast<std::size_t>(std::llround(*bytes));
}

std::string size_text(std::size_t bytes) {
  if (bytes == 0) return "0B";
  const Unit& unit = *std::ranges::find_if(size_units, [&](const Unit& u) { return bytes % u.worth == 0; });
  return concat(std::to_string(bytes / unit.worth), unit.name);
}

}  // namespace idemproxy
