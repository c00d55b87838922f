#include "path_reading.hpp"

#include <algorithm>

#include "scan.hpp"

namespace idemproxy::identity {
namespace {

struct PathByte {
  char value;
  bool escaped;
};

inline PathByte take_path_byte(std::string_view& path) {
  const int escaped = leading_escape(path);
  const PathByte taken = escaped < 0 ? PathByte{path[0], false} : PathByte{static_cast<char>(escaped), true};
  path.remove_prefix(taken.escaped ? 3 : 1);
  return taken;
}

}  // namespace

unsigned Reading::steps_that_matter(std::string_view path) {
  unsigned steps = 0;
  for (bool segment_starts = true; !path.empty();) {
    const auto [c, escaped] = take_path_byte(path);
    const bool separator = c == '/' || c == '\\';
    if (c == '#') steps |= cuts_fragment;
    if (c == '\\') steps |= splits_at_backslash;
    if (c == ';') steps |= drops_parameters;
    if (escaped && (separator || c == ';')) steps |= unescapes_first;
    if (c == '.' && segment_starts) steps |= resolves_dots | merges_slashes;
    segment_starts = separator;
  }
  return steps;
}

ReadPath::ReadPath(std::string_view path, unsigned reading) : text_(path.size(), boost::container::default_init) {
  if ((reading & Reading::cuts_fragment) != 0) path = path.substr(0, path.find('#'));
  char* out = text_.data();
  const char* segment = out;
  bool in_parameters = false;
  while (!path.empty()) {
    const auto [c, escaped] = take_path_byte(path);
    const bool is_syntax = !escaped || (reading & Reading::unescapes_first) != 0;
    if (is_syntax && (c == '/' || (c == '\\' && (reading & Reading::splits_at_backslash) != 0))) {
      add({segment, out}, reading);
      segment = out;
      in_parameters = false;
    } else if (is_syntax && c == ';' && (reading & Reading::drops_parameters) != 0) {
      in_parameters = true;
    } else if (!in_parameters) {
      *out++ = ascii_lower(c);
    }
  }
  add({segment, out}, reading);
  segments_.erase(std::remove(segments_.begin(), segments_.end(), std::string_view()), segments_.end());
}

void ReadPath::add(std::string_view segment, unsigned reading) {
  if ((reading & Reading::resolves_dots) != 0 && (segment == "." || segment == "..")) {
    if (segment == ".." && !segments_.empty()) segments_.pop_back();
  } else if (!segment.empty() || (reading & Reading::merges_slashes) == 0) {
    segments_.push_back(segment);
  }
}

}  // namespace idemproxy::identity
