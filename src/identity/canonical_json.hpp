#pragma once

#include <optional>
#include <string_view>

#include "encoding.hpp"
#include "exemptions.hpp"

namespace idemproxy::identity {

/// The canonical bytes of a JSON text, in `encoding`. Nothing if it is invalid, repeats a name or nests deeper than
/// 512.
std::optional<std::string_view> encode_json(std::string_view text, const JsonExemptions* exemptions,
                                            Encoding& encoding);

}  // namespace idemproxy::identity
