#pragma once

#include "exchange.hpp"

namespace idemproxy::proxy {

/// Streams a request to the upstream and its response back, each at the pace of its reader.
Task<> pass_through(Exchange& exchange);

}  // namespace idemproxy::proxy
