#pragma once

#include <string>
#include <string_view>

#include "idemproxy/admin/api.hpp"
#include "idemproxy/http/head.hpp"

namespace idemproxy::admin {

struct Answer {
  int status = 200;
  std::string_view type = "application/json";
  std::string body;
  /// More header lines, each ending in CRLF.
  std::string headers;
};

Answer problem(int status, std::string_view code, std::string_view detail);
Answer no_such_path();
Answer only_methods(std::string_view allowed);

inline bool reads(const http::Head& request) { return request.method == "GET" || request.method == "HEAD"; }

/// `rest` is the path after `/v1/records`.
Task<Answer> answer_records(const Context& context, const http::Head& request, std::string_view rest,
                            const std::string& body);

}  // namespace idemproxy::admin
