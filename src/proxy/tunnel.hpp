#pragma once

#include "exchange.hpp"

namespace idemproxy::proxy {

/// After a 101: copies bytes both ways until both sides have closed, or one fails. It closes the client's stream.
Task<> tunnel(Exchange& exchange, net::Stream& upstream);

}  // namespace idemproxy::proxy
