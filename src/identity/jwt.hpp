#pragma once

#include <string_view>

#include "hasher.hpp"

namespace idemproxy::identity {

/// If the token is a JWT with one subject, adds its issuer and subject. Nothing in it is verified.
bool hash_jwt_subject(Hasher& hasher, std::string_view token);

}  // namespace idemproxy::identity
