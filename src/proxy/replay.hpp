#pragma once

#include "exchange.hpp"

namespace idemproxy::proxy {

/// Sends a stored response, which must outlive the task.
Task<> replay(Exchange& exchange, const StoredResponse& stored);

}  // namespace idemproxy::proxy
