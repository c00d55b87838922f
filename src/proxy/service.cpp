#include "idemproxy/proxy/service.hpp"

#include "connection.hpp"
#include "idemproxy/telemetry/log.hpp"

namespace idemproxy::proxy {

namespace {

constexpr Duration access_log_delay = 20ms;

}  // namespace

Service::Service(const Context& context, const Settings& settings, net::TlsContext tls,
                 telemetry::AccessFormat access_format)
    : context_(context), access_log_(access_format), access_logged_(context.loop), flushing_(flush_access_log()) {
  reconfigure(settings, std::move(tls));
}

void Service::serve(const net::Accepted& accepted) {
  connections_.add(serve_client(*this, net::adopt(context_.loop, accepted, tls_), accepted, tls_ != nullptr));
}

void Service::reconfigure(const Settings& settings, net::TlsContext tls) {
  site_ = std::make_shared<const Site>(settings, context_.recorder);
  tls_ = std::move(tls);
}

void Service::set_phase(Phase phase) {
  phase_ = phase;
  phase_changed_.notify();
}

void Service::log_access(const telemetry::Access& access) {
  access_log_.add(access);
  access_logged_.notify();
}

Task<> Service::flush_access_log() {
  while (true) {
    co_await access_logged_.wait();
    co_await context_.loop.sleep(access_log_delay);
    access_log_.flush();
  }
}

void Service::warn(std::string_view what, std::string_view cause) {
  const Instant now = context_.loop.now();
  if (now < next_warning_at_) return;
  next_warning_at_ = now + 1s;
  telemetry::log(telemetry::Level::warn, concat(what, ": ", cause));
}

}  // namespace idemproxy::proxy
