// Times all that the proxy works out about one small keyed request.

#include <benchmark/benchmark.h>

#include <vector>

#include "idemproxy/identity/caller.hpp"
#include "idemproxy/identity/fingerprint.hpp"
#include "idemproxy/identity/path_patterns.hpp"

namespace idemproxy::bench {
namespace {

constexpr std::string_view order =
    R"({"customer": "cus_9f86d081884c7d65", "amount": 48210, "currency": "USD", "items": [{"sku": "sku-48151623", )"
    R"("quantity": 2, "price": 129.95}, {"sku": "sku-42108000", "quantity": 1, "price": 222.2}], "shipping": )"
    R"({"city": "Lisbon", "zip": "1100-148", "express": true}, "note": "Leave at the front desk"})";

void identify(benchmark::State& state, const std::vector<Field>& credentials) {
  std::vector<Field> fields = {{"Host", "api.example.com"},
                               {"Content-Type", "application/json"},
                               {"Idempotency-Key", "8e03978e-40d5-43e8-bc93-6894a57f9324"}};
  fields.insert(fields.end(), credentials.begin(), credentials.end());
  const identity::Request request{"POST", "/v1/orders", fields, order};
  const identity::KeySource source;
  const identity::TenantRule rule;
  const identity::Fingerprinter fingerprinter;
  while (state.KeepRunning()) {
    const identity::FoundKey found = find_key(request, source, Dialect::standard);
    const auto caller = identify_caller(fields, rule, source);
    benchmark::DoNotOptimize(reference_of("default", caller->tenant, found.key, identity::Scope::tenant, request));
    benchmark::DoNotOptimize(fingerprinter.exact(request, {}));
    benchmark::DoNotOptimize(fingerprinter.meaning(request));
  }
}

void request_with_token(benchmark::State& state) {
  identify(state, {{"Authorization", "Bearer live_0123456789abcdefghijklmn"}});
}
BENCHMARK(request_with_token);

void request_with_jwt_and_cookies(benchmark::State& state) {
  // {"iss":"https://login.example.com/","sub":"user-248289761001","aud":"https://api.example.com","iat":1700000000,
  // "exp":1700003600,"scope":"orders:read orders:write"}, with a signature as long as one of RS256.
  const std::string jwt = concat(
      "Bearer "
      "eyJhbGciOiJSUzI1NiIsInR5cCI6IkpXVCJ9."
      "eyJpc3MiOiJodHRwczovL2xvZ2luLmV4YW1wbGUuY29tLyIsInN1YiI6InVzZXItMjQ4Mjg5NzYxMDAxIiwiYXVkIjoiaHR0cHM6Ly9hcGkuZXhh"
      "bXBsZS5jb20iLCJpYXQiOjE3MDAwMDAwMDAsImV4cCI6MTcwMDAwMzYwMCwic2NvcGUiOiJvcmRlcnM6cmVhZCBvcmRlcnM6d3JpdGUifQ.",
      std::string(342, 's'));
  identify(state,
           {{"Authorization", jwt},
            {"Cookie", "_ga=GA1.2.1234567890.1700000000; session=0123456789abcdef0123456789abcdef; theme=dark"}});
}
BENCHMARK(request_with_jwt_and_cookies);

void route_among_200(benchmark::State& state) {
  std::vector<std::string> patterns(200);
  for (std::size_t i = 0; i < patterns.size(); ++i)
    patterns[i] = concat("/v1/resource", std::to_string(i), "/*/pay/**");
  const identity::PathPatterns routes(patterns);
  while (state.KeepRunning()) benchmark::DoNotOptimize(routes.match("/v1/resource199/inv_8e03978e40d5/pay"));
}
BENCHMARK(route_among_200);

}  // namespace
}  // namespace idemproxy::bench
