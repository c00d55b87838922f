#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace idemproxy::admin {

using Json = nlohmann::ordered_json;

/// In ASCII, so that it is safe in a terminal, and valid whatever bytes the strings hold.
inline std::string json_text(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

}  // namespace idemproxy::admin
