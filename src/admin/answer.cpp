#include "answer.hpp"

#include "idemproxy/http/format.hpp"
#include "json.hpp"

namespace idemproxy::admin {

Answer problem(int status, std::string_view code, std::string_view detail) {
  const Json json = {{"title", http::reason_phrase(status)}, {"status", status}, {"code", code}, {"detail", detail}};
  return {status, "application/problem+json", json_text(json) + '\n'};
}

Answer no_such_path() {
  return problem(404, "NOT_FOUND",
                 "This is the admin listener. It serves /healthz, /readyz, /metrics and /v1/records.");
}

Answer only_methods(std::string_view allowed) {
  Answer answer = problem(405, "METHOD_NOT_ALLOWED", concat("This path takes ", allowed, "."));
  http::append_field(answer.headers, "Allow", allowed);
  return answer;
}

}  // namespace idemproxy::admin
