#pragma once

#include "idemproxy/core/field.hpp"
#include "idemproxy/core/record.hpp"

namespace idemproxy::engine {

/// Whether a header of a first response is for the proxy alone, or would make it look like a replay.
bool is_withheld_from_client(const Field& field);

/// Adds an end-to-end header to a response, unless a replay must not repeat it.
void keep_field(StoredResponse& response, const Field& field, bool store_cookies);

}  // namespace idemproxy::engine
