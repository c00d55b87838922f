#include <set>

#include "commands/scene.hpp"
#include "support/redis_server.hpp"

namespace idemproxy::test {
namespace {

using Admin = Scene;

const std::string with_token = "admin_token: s3cret\n";

std::string verdict_on(const std::string& attempt, const std::string& rest) {
  return R"({"attempt":")" + attempt + R"(","verdict":)" + rest + "}";
}

TEST_F(Admin, IsReadyWithoutItsStoreOrUpstream) {
  RedisServer redis;
  store = redis.url();
  start(with_token);
  ASSERT_TRUE(wait_until([&] { return proxy->metric("idemproxy_store_up") == 1; }));
  redis.kill();
  upstream.stop();
  ASSERT_TRUE(wait_until([&] { return proxy->metric("idemproxy_store_up") == 0; }));
  EXPECT_EQ(proxy->admin(get("/healthz")).status, 200);
  EXPECT_EQ(proxy->admin(get("/readyz")).status, 200);
  EXPECT_EQ(api("GET", "/v1/records").status, 503);
  EXPECT_EQ(api("GET", "/v1/records/" + std::string(32, '0')).status, 503);
  EXPECT_EQ(command({"records", "list"}).status, 1);
}

TEST_F(Admin, SpeaksHttpOnOneConnection) {
  start(with_token);
  Socket socket = Socket::connect(proxy->admin_address());
  socket.send("HEAD /healthz HTTP/1.1\r\nHost: a\r\n\r\n" + get("/readyz?verbose").text());
  EXPECT_EQ(read_response_head(socket).header("Content-Length"), "3");
  EXPECT_EQ(read_response(socket).body, "ready\n");
  EXPECT_EQ(round_trip(socket, keyed("k").to("/metrics")).header("Allow"), "GET, HEAD");
  EXPECT_EQ(round_trip(socket, get("/orders")).status, 404);
  socket.send("nonsense\r\n\r\n");
  EXPECT_EQ(read_response(socket).status, 400);
  EXPECT_TRUE(socket.ends());
  EXPECT_EQ(api("POST", "/v1/records", std::string(2'000'000, ' ')).status, 413);
  EXPECT_EQ(upstream.runs(), 0);
}

TEST_F(Admin, KeepsTheRecordsApiOffWithoutAToken) {
  start();
  EXPECT_EQ(proxy->admin(get("/v1/records").with("Authorization", "Bearer ")).json("code"), "RECORDS_API_OFF");
}

TEST_F(Admin, AsksForTheWholeToken) {
  start(with_token);
  const std::string record = "/v1/records/" + place(keyed("k")).reference;
  for (const char* given : {"", "Bearer", "Bearer s3cre", "Bearer s3cret1", "Bearer S3CRET", "Basic s3cret"}) {
    EXPECT_EQ(proxy->admin(get("/v1/records").with("Authorization", given)).status, 401) << given;
    EXPECT_EQ(proxy->admin({.method = "DELETE", .target = record, .headers = {{"Authorization", given}}}).status, 401);
  }
  EXPECT_EQ(proxy->admin(get(record).with("Authorization", "bearer s3cret")).status, 200);
}

TEST_F(Admin, ShowsARecordWithoutItsBodies) {
  start(with_token);
  upstream.always({.status = 201, .headers = {{"X-Idempotency-External-Id", "ch_1"}}, .body = "private answer"});
  const Attempt placed = place(keyed("k\"1", "private question").to("/orders?private=query"));
  const Response record = api("GET", "/v1/records/" + placed.reference);
  EXPECT_THAT(record.body,
              AllOf(HasSubstr(R"("state":"completed")"), HasSubstr(R"("key":"k\"1")"), HasSubstr(R"("path":"/orders")"),
                    HasSubstr(R"("status":201)"), HasSubstr(R"("external_id":"ch_1")"), Not(HasSubstr("private"))));
  EXPECT_EQ(record.json("attempt"), placed.attempt);
  EXPECT_EQ(api("GET", "/v1/records/" + std::string(32, '0')).status, 404);
  EXPECT_EQ(api("GET", "/v1/records/nonsense").status, 404);
}

TEST_F(Admin, FiltersTheOpenRecords) {
  start(with_token + "routes: [{path: /lost/a/**}]");
  place(keyed("completed"));
  lose("first", "/lost/a/1");
  const std::string last_start = api("GET", "/v1/records/" + lose("second").reference).json("started_at");
  const auto count = [&](const std::string& query) {
    const Response page = api("GET", "/v1/records?" + query);
    EXPECT_EQ(page.status, 200) << query << page.body;
    return occurrences(page.body, "\"reference\"");
  };
  for (const char* query : {"", "state=unknown&cursor=", "cause=upstream_failed", "since=1h", "since=2000-01-01",
                            "until=2999-01-01T00:00:00+02:00"}) {
    EXPECT_EQ(count(query), 2U) << query;
  }
  for (const char* query :
       {"route=/lost/a/**", "route=%2Flost%2Fa%2F%2A%2A", "route=default", "key=first", "limit=1"}) {
    EXPECT_EQ(count(query), 1U) << query;
  }
  for (const char* query : {"state=in_progress", "cause=shutdown", "until=1h"}) EXPECT_EQ(count(query), 0U) << query;

  const std::string local = last_start.substr(0, last_start.size() - 1);
  EXPECT_EQ(count("key=second&since=" + last_start), 1U);
  EXPECT_EQ(count("key=second&until=" + last_start), 0U);
  EXPECT_EQ(count("since=" + local + "%2B01:00"), 2U);
  EXPECT_EQ(count("since=" + local + "-01:00"), 0U);
  for (const char* query : {"state=completed", "stat=unknown", "cause=x", "limit=0", "cursor=1", "since=%zz",
                            "since=2031-02-30", "since=2031-05-17T09:30:00"}) {
    EXPECT_EQ(api("GET", std::string("/v1/records?") + query).status, 400) << query;
  }
}

TEST_F(Admin, PagesThroughEachRecordOnce) {
  start(with_token);
  std::multiset<std::string> lost;
  for (int i = 0; i < 5; ++i) lost.insert(lose("k" + std::to_string(i)).reference);
  std::multiset<std::string> listed;
  for (std::string cursor; cursor != "null" && listed.size() <= lost.size();) {
    const Response page = api("GET", "/v1/records?state=unknown&limit=1&cursor=" + cursor);
    listed.insert(page.json("reference"));
    cursor = page.json("next_cursor");
  }
  EXPECT_EQ(listed, lost);
}

TEST_F(Admin, AppliesAVerdictOnlyToTheUnknownAttempt) {
  start(with_token);
  const Attempt lost = lose("k");
  const std::string resolve = "/v1/records/" + lost.reference + "/resolve";
  EXPECT_EQ(api("POST", resolve, R"({"verdict":"not_executed"})").status, 400);
  EXPECT_EQ(api("POST", resolve, verdict_on(lost.attempt, "\"maybe\"")).status, 400);
  const Response misspelt = api("POST", resolve, verdict_on(lost.attempt, R"("executed","respnse":{"status":201})"));
  EXPECT_EQ(misspelt.status, 400);
  EXPECT_THAT(misspelt.body, HasSubstr("respnse"));
  EXPECT_EQ(api("POST", resolve, verdict_on(std::string(32, '0'), "\"not_executed\"")).status, 409);
  EXPECT_EQ(api("DELETE", "/v1/records/" + lost.reference).status, 409);
  EXPECT_EQ(proxy->send(lost.request).json("code"), "IDEMPOTENCY_OUTCOME_UNKNOWN");

  const std::string executed = R"("executed","reason":"in the\nledger","response":{"status":201,"body":"paid"})";
  EXPECT_EQ(api("POST", resolve, verdict_on(lost.attempt, executed)).status, 200);
  EXPECT_TRUE(proxy->process().wait_for_err("in the\\x0Aledger"));
  EXPECT_EQ(api("POST", resolve, verdict_on(lost.attempt, "\"not_executed\"")).status, 409);
  EXPECT_EQ(proxy->send(lost.request).body, "paid");
  EXPECT_EQ(upstream.runs(), 1);
}

TEST_F(Admin, ForgetsACompletedRecord) {
  start(with_token);
  const Attempt placed = place(keyed("k"));
  EXPECT_EQ(api("DELETE", "/v1/records/" + placed.reference).status, 204);
  EXPECT_TRUE(proxy->process().wait_for_err("forgot " + placed.reference));
  EXPECT_EQ(api("DELETE", "/v1/records/" + placed.reference).status, 404);
  EXPECT_EQ(proxy->send(placed.request).json("run"), "2");
}

}  // namespace
}  // namespace idemproxy::test
