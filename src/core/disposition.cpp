#include "idemproxy/core/disposition.hpp"

#include "idemproxy/core/target.hpp"

namespace idemproxy {

namespace {

std::string_view without_last_slash(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

/// Such a redirect comes from a router, before any handler has run. Any other 307 may follow a handler's work.
bool redirects_to_same_resource(Fields fields, std::string_view target) {
  std::string_view location = find_field(fields, "Location").value_or("");
  location = take_until(location, '#');
  if (location.empty()) return false;
  const std::string absolute = location.starts_with("//") ? concat("http:", location) : std::string(location);
  const Target from = split_target(target);
  const Target to = split_target(absolute);
  return without_last_slash(from.path) == without_last_slash(to.path) && from.query == to.query;
}

}  // namespace

Disposition judge_response(int status, Fields fields, std::string_view target, const StatusSet& release_statuses) {
  if (const auto said = find_field(fields, "X-Idempotency-Outcome")) {
    if (equals_ignoring_case(*said, "store")) return Disposition::complete;
    if (equals_ignoring_case(*said, "release")) return Disposition::release;
  }
  if (release_statuses.test(static_cast<std::size_t>(status))) return Disposition::release;
  switch (status) {
    case 308:
    case 401:
    case 403:
    case 407:
    case 421:
    case 425:
    case 429: return Disposition::release;
    case 307: return redirects_to_same_resource(fields, target) ? Disposition::release : Disposition::complete;
    case 503: return find_field(fields, "Retry-After") ? Disposition::release : Disposition::unknown;
    case 408:
    case 502:
    case 504: return Disposition::unknown;
    default: return Disposition::complete;
  }
}

}  // namespace idemproxy
