#pragma once

#include <memory>

#include "idemproxy/store/backend.hpp"

namespace idemproxy::store::sqlite {

std::unique_ptr<Backend> open(const Settings& settings);

}  // namespace idemproxy::store::sqlite
