#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace idemproxy::config {

enum class Group : std::uint8_t { listeners, upstream, store, callers, process, route };

/// What a change does when the settings are read again on SIGHUP.
enum class OnReload : std::uint8_t { applied, needs_restart, refused };

enum class Shape : std::uint8_t { single, boolean, list };

/// One row of the table that drives the flags, the environment, the file, `--help`, `check` and the manual.
struct OptionInfo {
  std::string name;
  /// Stands for the value in `--help`.
  std::string placeholder;
  /// Empty for "unset".
  std::string default_text;
  std::string help;
  Group group = Group::process;
  Shape shape = Shape::single;
  OnReload on_reload = OnReload::applied;
  /// It is never printed whole, and has a `_file` twin.
  bool secret = false;
};

const std::vector<OptionInfo>& all_options();

std::string_view heading_of(Group group);

/// `store_timeout` as `--store-timeout` and as `IDEMPROXY_STORE_TIMEOUT`.
std::string flag_of(std::string_view name);
std::string variable_of(std::string_view name);

/// `; did you mean X?` for the nearest of the known names, or nothing if none is near.
std::string suggestion(std::string_view name, const std::vector<std::string>& known);

}  // namespace idemproxy::config
