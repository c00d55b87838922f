#pragma once

#include <string_view>

#include "encoding.hpp"
#include "exemptions.hpp"

namespace idemproxy::identity {

/// Writes the canonical bytes of a query or a URL-encoded form. False unless it is strictly well formed.
bool encode_form(std::string_view text, const FormExemptions& exemptions, Encoding& out);

}  // namespace idemproxy::identity
