#pragma once

#include <string>

#include "idemproxy/http/reader.hpp"
#include "idemproxy/proxy/service.hpp"

namespace idemproxy::proxy {

/// A client's connection. It lasts until its last request has ended, which may be long after its stream is closed.
struct Client {
  Client(Service& owner, net::Stream accepted, std::string address, bool secure)
      : service(owner),
        signal(owner.context().loop),
        stream(std::move(accepted)),
        peer(std::move(address)),
        tls(secure),
        watching_phase_(owner.phase_changed(), signal) {
    stream.watch(&signal);
  }

  /// Whether nothing more can reach the client.
  bool gone() const { return !stream || stream.failed(); }

  /// Between requests' bytes: listens, so that a close is noticed.
  void listen_for_close() {
    if (stream && stream.input().size() < http::max_head_size) stream.read_more();
  }

  Service& service;
  /// Watches this stream and the upstream's.
  Signal signal;
  net::Stream stream;
  http::Reader reader{http::Reader::Side::requests};
  std::string peer;
  bool tls;

 private:
  Broadcast::Subscription watching_phase_;
};

}  // namespace idemproxy::proxy
