#pragma once

#include <string_view>
#include <vector>

#include "idemproxy/identity/fingerprint.hpp"
#include "idemproxy/identity/path_patterns.hpp"
#include "idemproxy/proxy/settings.hpp"
#include "idemproxy/telemetry/metrics.hpp"

namespace idemproxy::proxy {

/// A route made ready for one thread.
struct Lane {
  const Route& route;
  identity::Fingerprinter fingerprinter;
  telemetry::RouteCounters& counters;
};

/// One thread's snapshot of the settings. A request keeps the one that it started with.
class Site {
 public:
  Site(Settings settings, telemetry::Recorder& recorder);
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;

  const Settings& settings() const { return settings_; }
  /// The path is as it came, without the query.
  const Lane& lane_of(std::string_view path) const;
  const Lane& default_lane() const { return lanes_.back(); }

 private:
  Settings settings_;
  identity::PathPatterns patterns_;
  std::vector<Lane> lanes_;
};

}  // namespace idemproxy::proxy
