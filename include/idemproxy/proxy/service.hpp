#pragma once

#include <memory>

#include "idemproxy/async/broadcast.hpp"
#include "idemproxy/async/task_group.hpp"
#include "idemproxy/engine/engine.hpp"
#include "idemproxy/http/client.hpp"
#include "idemproxy/http/pool.hpp"
#include "idemproxy/net/listener.hpp"
#include "idemproxy/net/offload.hpp"
#include "idemproxy/proxy/site.hpp"
#include "idemproxy/telemetry/access_log.hpp"

namespace idemproxy::proxy {

/// What one thread's requests use. All of it outlives the service.
struct Context {
  net::Loop& loop;
  net::Offload& offload;
  engine::Engine& engine;
  store::Store& store;
  http::Pool& upstream;
  http::Client& client;
  Budget& buffers;
  telemetry::Recorder& recorder;
};

/// One thread's client connections.
class Service {
 public:
  enum class Phase : std::uint8_t {
    serving,
    /// Each response ends its connection, so that clients move to other replicas.
    parting,
    /// Idle connections are closed too.
    closing,
  };

  Service(const Context& context, const Settings& settings, net::TlsContext tls, telemetry::AccessFormat access_format);

  void serve(const net::Accepted& accepted);
  /// Requests and connections that have begun keep what they have.
  void reconfigure(const Settings& settings, net::TlsContext tls);

  void set_phase(Phase phase);
  std::size_t connection_count() const { return connections_.size(); }
  /// Ends each connection where it is.
  void cut_connections() { connections_.cancel(); }

  // For the connections.
  const Context& context() const { return context_; }
  const std::shared_ptr<const Site>& site() const { return site_; }
  Phase phase() const { return phase_; }
  Broadcast& phase_changed() { return phase_changed_; }
  bool logs_access() const { return access_log_.enabled(); }
  void log_access(const telemetry::Access& access);
  /// At most one a second, as an upstream that is down fails every request.
  void warn(std::string_view what, std::string_view cause);

 private:
  Task<> flush_access_log();

  Context context_;
  std::shared_ptr<const Site> site_;
  net::TlsContext tls_;
  Phase phase_ = Phase::serving;
  Instant next_warning_at_;
  telemetry::AccessLog access_log_;
  Signal access_logged_;
  Task<> flushing_;
  Broadcast phase_changed_;
  TaskGroup connections_;
};

}  // namespace idemproxy::proxy
