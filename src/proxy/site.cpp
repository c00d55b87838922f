#include "idemproxy/proxy/site.hpp"

namespace idemproxy::proxy {

namespace {

int strictness_of(const Route& route) {
  if (!route.protects()) return 0;
  return route.key == KeyUse::required ? 2 : 1;
}

identity::PathPatterns matcher_of(const Settings& settings) {
  std::vector<int> strictness;
  std::ranges::transform(settings.routes, std::back_inserter(strictness), strictness_of);
  strictness.push_back(strictness_of(settings.default_route));
  return identity::PathPatterns(settings.patterns(), std::move(strictness));
}

}  // namespace

Site::Site(Settings settings, telemetry::Recorder& recorder)
    : settings_(std::move(settings)), patterns_(matcher_of(settings_)) {
  const auto add_lane = [&](const Route& route) {
    lanes_.push_back({route, identity::Fingerprinter(route.fingerprint), recorder.route(route.policy.route)});
  };
  std::ranges::for_each(settings_.routes, add_lane);
  add_lane(settings_.default_route);
}

const Lane& Site::lane_of(std::string_view path) const {
  if (settings_.routes.empty()) return default_lane();
  return lanes_[patterns_.match(path).value_or(lanes_.size() - 1)];
}

}  // namespace idemproxy::proxy
