#include "console.hpp"

#include <algorithm>
#include <iostream>

#include "idemproxy/core/text.hpp"
#include "idemproxy/telemetry/text.hpp"

namespace idemproxy::app {

void tell(std::string_view message) { std::cerr << concat("idemproxy: ", telemetry::printable(message), '\n'); }

void complain(const std::vector<std::string>& problems) { std::ranges::for_each(problems, tell); }

void print_table(std::vector<Row> rows) {
  // One long value pushes only its own row aside.
  constexpr std::size_t widest_column = 48;
  std::vector<std::size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = row[i].empty() ? "-" : telemetry::printable(row[i]);
      widths[i] = std::clamp(row[i].size(), widths[i], widest_column);
    }
  }
  for (Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      row[i].resize(std::max(widths[i], row[i].size()) + 2, ' ');
      std::cout << row[i];
    }
    std::cout << row.back() << '\n';
  }
}

std::string counted(std::size_t count, std::string_view noun) {
  return concat(std::to_string(count), " ", noun, count == 1 ? "" : "s");
}

}  // namespace idemproxy::app
