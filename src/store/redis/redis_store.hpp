#pragma once

#include <memory>

#include "idemproxy/store/backend.hpp"

namespace idemproxy::store::redis {

std::unique_ptr<Backend> open(const Settings& settings);

}  // namespace idemproxy::store::redis
