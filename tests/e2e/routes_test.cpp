// Routes, and the options that can differ between them.
#include "e2e/fixture.hpp"

namespace idemproxy::test {
namespace {

using Routes = Deployment;

Request as_method(const char* method, Request request) {
  request.method = method;
  return request;
}

TEST_F(Routes, TheFirstMatchWins) {
  const Proxy& proxy = start_with_config(R"(
routes:
  - {path: /v1/*/search, key: ignored}
  - {path: /v1/**, key: required}
)");
  EXPECT_EQ(ask(proxy, {"POST", "/v1/orders/search"}), "201 run 1");
  EXPECT_EQ(ask(proxy, {"POST", "/v1/orders/7/search"}), "400 IDEMPOTENCY_KEY_REQUIRED");
  EXPECT_EQ(ask(proxy, {"POST", "/v10/orders"}), "201 run 2");
  EXPECT_EQ(ask(proxy, get("/v1/orders")), "201 run 3");
  for (const auto& [route, outcome] : Headers{{"default", "passthrough"}, {"/v1/**", "idempotency_key_required"}}) {
    const Arguments labels = {"route=\"" + route + "\"", "outcome=\"" + outcome + "\""};
    EXPECT_TRUE(wait_until([&] { return proxy.metric("idemproxy_requests_total", labels) == 1; })) << route;
  }
}

TEST_F(Routes, NoSpellingSlipsPastARequiredKey) {
  const Proxy& proxy = start_with_config("routes: [{path: /v1/pay, key: required}]");
  for (const char* const target :
       {"/v1/pay/", "/V1/Pay", "//v1///pay", "/v1/%70ay", "/v1/./x/../pay", "/v1/x/%2e%2E/pay", "/v1%2Fpay",
        "/v1/pay?x=/y", "/../v1/pay", "http://api.test/v1/pay"}) {
    EXPECT_EQ(ask(proxy, {"POST", target}), "400 IDEMPOTENCY_KEY_REQUIRED") << target;
  }
  EXPECT_EQ(ask(proxy, keyed("k").to("//V1/./%70ay/")), "201 run 1");
  EXPECT_EQ(upstream.last().target, "//V1/./%70ay/");
}

TEST_F(Routes, InheritFromTheTopLevel) {
  const Proxy& proxy = start_with_config(R"(
key: required
routes:
  - {path: /hooks, release_statuses: [5xx]}
)");
  upstream.always({500});
  EXPECT_EQ(ask(proxy, {"POST", "/hooks"}), "400 IDEMPOTENCY_KEY_REQUIRED");
  for (const char* const expected : {"500", "500 replayed"}) {
    EXPECT_EQ(ask(proxy, keyed("hook").to("/hooks")), "500");
    EXPECT_EQ(ask(proxy, keyed("order")), expected);
  }
}

TEST_F(Routes, HaveTheirOwnLimitsAndTimes) {
  const Proxy& proxy = start_with_config(R"(
routes:
  - {path: /brief, ttl: 200ms}
  - {path: /small, max_request_body: 1KiB}
  - {path: /limited, rate_limit: 1/m}
  - {path: /hasty, upstream_timeout: 200ms, wait: 0s}
)");
  EXPECT_EQ(ask(proxy, keyed("lasting")), "201 run 1");
  EXPECT_EQ(ask(proxy, keyed("brief").to("/brief")), "201 run 2");
  EXPECT_EQ(ask_while("201 run 2 replayed", proxy, keyed("brief").to("/brief")), "201 run 3");
  EXPECT_EQ(ask(proxy, keyed("small", varied_bytes(2000)).to("/small")), "413 REQUEST_TOO_LARGE");
  EXPECT_EQ(ask(proxy, get("/limited")), "201 run 4");
  EXPECT_EQ(ask(proxy, get("/limited")), "429 RATE_LIMITED");
  EXPECT_EQ(ask(proxy, keyed("lasting")), "201 run 1 replayed");
  upstream.hold();
  EXPECT_EQ(ask(proxy, keyed("hasty").to("/hasty")), "504 UPSTREAM_TIMEOUT");
  EXPECT_EQ(ask(proxy, keyed("hasty").to("/hasty")), "409 IDEMPOTENCY_IN_PROGRESS");
}

TEST_F(Routes, OnlyListedMethodsAreProtected) {
  const Proxy& proxy = start_with_config("routes: [{path: /files, methods: [PUT]}]");
  const auto protects = [&](const char* method, const std::string& path) {
    const Request request = as_method(method, keyed(method + path).to(path));
    proxy.send(request);
    return proxy.send(request).replayed();
  };
  EXPECT_TRUE(protects("PATCH", "/orders"));
  EXPECT_FALSE(protects("PUT", "/orders"));
  EXPECT_FALSE(protects("GET", "/orders"));
  EXPECT_TRUE(protects("PUT", "/files"));
  EXPECT_FALSE(protects("POST", "/files"));
}

TEST_F(Routes, AnIgnoredKeyIsNotEvenChecked) {
  const Proxy& proxy = start({"--key", "ignored"});
  EXPECT_EQ(ask(proxy, keyed("a b")), "201 run 1");
  EXPECT_EQ(ask(proxy, keyed("a b")), "201 run 2");
  EXPECT_EQ(upstream.last().header("Idempotency-Key"), "a b");
}

TEST_F(Routes, TheKeyCanComeFromElsewhere) {
  const Proxy& proxy = start_with_config(R"(
routes:
  - {path: /header, key_from: "header:X-Request-Id"}
  - {path: /json, key_from: "json:/event/id"}
  - {path: /form, key_from: "form:nonce", key: required}
)");
  const Headers json = {{"Content-Type", "application/json"}};
  const Headers form = {{"Content-Type", "application/x-www-form-urlencoded"}};
  for (const std::string suffix : {"", " replayed"}) {
    EXPECT_EQ(ask(proxy, {"POST", "/header", {{"X-Request-Id", "a"}}}), "201 run 1" + suffix);
    EXPECT_EQ(ask(proxy, {"POST", "/json", json, R"({"event":{"id":"b"}})"}), "201 run 2" + suffix);
    EXPECT_EQ(ask(proxy, {"POST", "/form", form, "amount=1&nonce=c"}), "201 run 3" + suffix);
  }
  EXPECT_EQ(ask(proxy, {"POST", "/form", form, "amount=1"}), "400 IDEMPOTENCY_KEY_REQUIRED");
  EXPECT_EQ(ask(proxy, {"POST", "/json", json, R"({"no": "key"})"}), "201 run 4");
  EXPECT_EQ(ask(proxy, {"POST", "/json", json, R"({"no": "key"})"}), "201 run 5");
  EXPECT_EQ(upstream.last().body, R"({"no": "key"})");
}

TEST_F(Routes, OperationScopeLetsOneKeyServeSeveralOperations) {
  const Proxy& proxy = start({"--scope", "operation"});
  EXPECT_EQ(ask(proxy, keyed("k")), "201 run 1");
  EXPECT_EQ(ask(proxy, keyed("k").to("/refunds")), "201 run 2");
  EXPECT_EQ(ask(proxy, as_method("PATCH", keyed("k"))), "201 run 3");
  EXPECT_EQ(ask(proxy, keyed("k")), "201 run 1 replayed");
  EXPECT_EQ(ask(proxy, keyed("k").to("/orders?x=1")), "409 IDEMPOTENCY_CONFLICT");
}

TEST_F(Routes, TheFingerprintFollowsItsOptions) {
  const Proxy& proxy = start_with_config(R"(
routes:
  - {path: /raw, fingerprint: raw}
  - path: /orders
    fingerprint_ignore: [/sent_at]
    fingerprint_defaults: {/currency: USD}
    fingerprint_headers: [Api-Version]
    fingerprint_host: false
)");
  EXPECT_EQ(ask(proxy, keyed("k", R"({"sent_at":1})")), "201 run 1");
  EXPECT_EQ(ask(proxy, keyed("k", R"({"sent_at":2,"currency":"USD"})").with("Host", "b.test")), "201 run 1 replayed");
  EXPECT_EQ(ask(proxy, keyed("k", R"({"currency":"EUR"})")), "409 IDEMPOTENCY_CONFLICT");
  EXPECT_EQ(ask(proxy, keyed("k", R"({"sent_at":1})").with("Api-Version", "2")), "409 IDEMPOTENCY_CONFLICT");
  EXPECT_EQ(ask(proxy, keyed("raw", "[1]").to("/raw")), "201 run 2");
  EXPECT_EQ(ask(proxy, keyed("raw", "[ 1]").to("/raw")), "409 IDEMPOTENCY_CONFLICT");
  EXPECT_EQ(ask(proxy, keyed("raw", "[1]").to("/raw").with("Host", "b.test")), "409 IDEMPOTENCY_CONFLICT");
}

TEST_F(Routes, TheSameBytesMatchAfterTheOptionsChange) {
  const Proxy& first = start();
  const Proxy& raw = start({"--fingerprint", "raw"});
  const Proxy& lenient = start({"--fingerprint-ignore", "/a", "--fingerprint-host", "false"});
  int runs = 0;
  // Each proxy has its own salt for the long ones.
  for (const std::size_t size : {1U, 3000U, 300'000U}) {
    const auto order = [&](char last) {
      return keyed(std::to_string(size), R"({"a": 1, "b": ")" + std::string(size, 'x') + last + R"("})");
    };
    const std::string answer = "201 run " + std::to_string(++runs);
    EXPECT_EQ(ask(first, order('1')), answer);
    for (const Proxy* proxy : {&raw, &lenient, &first}) {
      EXPECT_EQ(ask(*proxy, order('1')), answer + " replayed");
      EXPECT_EQ(proxy->send(order('2')).status, 409);
    }
  }
}

TEST_F(Routes, ALostResponseIsStoredFirst) {
  const Proxy& proxy = start({"--test-lose-responses", "1", "--wait", "0s"});
  EXPECT_EQ(ask(proxy, keyed("k")), "nothing");
  EXPECT_EQ(ask(proxy, keyed("k")), "201 run 1 replayed");
  EXPECT_EQ(ask(proxy, {"POST"}), "201 run 2");
}

TEST_F(Routes, OnlyAShareOfResponsesIsLost) {
  const Proxy& proxy = start({"--test-lose-responses", "0.5"});
  int lost = 0;
  for (int i = 0; i < 100; ++i) lost += proxy.send(keyed(std::to_string(i))).status == 0 ? 1 : 0;
  EXPECT_NEAR(lost, 50, 35);  // Seven standard deviations.
}

using Observe = OnEachStore;
RUN_ON_EACH_STORE(Observe);

TEST_P(Observe, ForwardsEverythingAndCountsWhatItWouldHaveDone) {
  const Proxy& proxy = start({"--mode", "observe", "--key", "required"});
  const std::vector<std::pair<Request, std::string>> steps = {{keyed("k"), "executed"},
                                                              {keyed("k"), "replayed"},
                                                              {keyed("k", "[]"), "idempotency_conflict"},
                                                              {keyed("a b"), "idempotency_key_invalid"},
                                                              {{"POST"}, "idempotency_key_required"}};
  for (const auto& [request, outcome] : steps) {
    const std::string fresh_run = "201 run " + std::to_string(upstream.runs() + 1);
    EXPECT_EQ(ask(proxy, request), fresh_run);
    const std::string label = "outcome=\"" + outcome + "\"";
    EXPECT_TRUE(wait_until([&] { return proxy.metric("idemproxy_observed_total", {label}) == 1; })) << outcome;
  }
  EXPECT_FALSE(contains(stored_bytes(), R"({"run":)"));
}

TEST_P(Observe, LeavesNothingInTheWayOfEnforcing) {
  EXPECT_EQ(ask(start({"--mode", "observe"}), keyed("k")), "201 run 1");
  EXPECT_EQ(ask(start(), keyed("k")), "201 run 2");
}

TEST_P(Observe, NeitherHoldsADuplicateNorTimesOut) {
  const Proxy& proxy = start({"--mode", "observe", "--upstream-timeout", "100ms", "--wait", "1m"});
  Socket first = begin_held(proxy, keyed("k"));
  Socket duplicate = begin_held(proxy, keyed("k"));
  EXPECT_TRUE(first.silent_for(300ms));
  upstream.release();
  EXPECT_EQ(answer(first), "201 run 1");
  EXPECT_EQ(answer(duplicate), "201 run 2");
}

TEST_P(Observe, RefusesNothing) {
  service.always({401});
  const Proxy& proxy = start({"--mode", "observe", "--store-timeout", "300ms", "--max-request-body", "1KiB",
                              "--rate-limit", "1/m", "--auth-check", service.url()});
  EXPECT_EQ(ask(proxy, keyed("k")), "201 run 1");
  EXPECT_EQ(ask(proxy, get("/")), "201 run 2");
  EXPECT_EQ(ask(proxy, get("/")), "201 run 3");
  const std::string large = varied_bytes(200 * kibibyte);
  EXPECT_EQ(ask(proxy, keyed("large", large).with("Transfer-Encoding", "chunked")), "201 run 4");
  EXPECT_TRUE(upstream.last().body == large);
  break_store();
  EXPECT_EQ(ask(proxy, keyed("k")), "201 run 5");
}

}  // namespace
}  // namespace idemproxy::test
