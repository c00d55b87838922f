#pragma once

#include "exchange.hpp"

namespace idemproxy::proxy {

/// Decides what a request is, and answers it.
Task<> answer_request(Exchange& exchange);

}  // namespace idemproxy::proxy
