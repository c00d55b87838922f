#pragma once

#include <string_view>

#include "encoding.hpp"
#include "exemptions.hpp"

namespace idemproxy::identity {

/// Writes the canonical bytes of a JSON text. False if it is invalid, repeats a name or nests deeper than 512.
bool encode_json(std::string_view text, const JsonExemptions* exemptions, Encoding& out);

}  // namespace idemproxy::identity
