#pragma once

#include <optional>
#include <string_view>

#include "encoding.hpp"
#include "exemptions.hpp"

namespace idemproxy::identity {

/// The canonical bytes of a query or a URL-encoded form, in `encoding`. Nothing unless it is strictly well formed.
std::optional<std::string_view> encode_form(std::string_view text, const FormExemptions& exemptions,
                                            Encoding& encoding);

}  // namespace idemproxy::identity
