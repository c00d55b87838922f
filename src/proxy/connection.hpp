#pragma once

#include "idemproxy/proxy/service.hpp"

namespace idemproxy::proxy {

/// Answers a client's requests, one after another, until its connection ends.
Task<> serve_client(Service& service, net::Stream stream, net::Accepted accepted, bool tls);

}  // namespace idemproxy::proxy
