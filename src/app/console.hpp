#pragma once

#include <string>
#include <string_view>
#include <vector>

// What the commands say. Results go to standard output, and all else to standard error.

namespace idemproxy::app {

using Row = std::vector<std::string>;

/// One line on standard error, safe for a terminal.
void tell(std::string_view message);
void complain(const std::vector<std::string>& problems);

/// In columns, safe for a terminal. An empty cell shows as a dash.
void print_table(std::vector<Row> rows);

/// Such as `1 record` or `2 records`.
std::string counted(std::size_t count, std::string_view noun);

}  // namespace idemproxy::app
