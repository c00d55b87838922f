#pragma once

#include <string_view>

#include "idemproxy/core/id.hpp"

namespace idemproxy::identity {

/// AES-128-GMAC with a nonce of zeros: five times as fast as SHA-256. Two texts share it only by chance, for as long
/// as whoever chooses them sees neither the key nor a result.
Id gmac(const Id& key, std::string_view text);

}  // namespace idemproxy::identity
