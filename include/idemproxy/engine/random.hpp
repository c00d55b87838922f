#pragma once

#include "idemproxy/core/id.hpp"

namespace idemproxy::engine {

/// From the system's secure generator.
Id random_id();

}  // namespace idemproxy::engine
