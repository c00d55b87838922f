#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "idemproxy/telemetry/access_log.hpp"
#include "idemproxy/telemetry/log.hpp"

namespace idemproxy::telemetry {
namespace {

using Json = nlohmann::json;

std::string logged(AccessFormat format, const std::vector<Access>& requests) {
  testing::internal::CaptureStdout();
  AccessLog access_log(format);
  for (const Access& request : requests) access_log.add(request);
  access_log.flush();
  finish_logs();
  return testing::internal::GetCapturedStdout();
}

Access replay() {
  return {.time = WallTime(86'400'250ms),
          .method = "POST",
          .path = "/orders",
          .status = 201,
          .outcome = Outcome::replayed,
          .key = "a \"b\"",
          .reference = Id::from_hex("000102030405060708090a0b0c0d0e0f"),
          .total = 12'045us,
          .store = 7us,
          .traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"};
}

TEST(AccessLog, WritesAJsonLine) {
  EXPECT_EQ(
      logged(AccessFormat::json, {replay()}),
      R"({"time":"1970-01-02T00:00:00.250Z","method":"POST","path":"/orders","status":201,"outcome":"replayed",)"
      R"("key":"a \"b\"","reference":"000102030405060708090a0b0c0d0e0f",)"
      R"("trace_id":"4bf92f3577b34da6a3ce929d0e0e4736","duration_ms":12.045,"upstream_ms":0.000,"store_ms":0.007})"
      "\n");
}

TEST(AccessLog, WritesATextLine) {
  EXPECT_EQ(logged(AccessFormat::text, {replay()}),
            R"(1970-01-02T00:00:00.250Z POST /orders 201 replayed key="a \"b\"" )"
            "reference=000102030405060708090a0b0c0d0e0f trace_id=4bf92f3577b34da6a3ce929d0e0e4736 "
            "duration_ms=12.045 upstream_ms=0.000 store_ms=0.007\n");
}

TEST(AccessLog, WritesNothingWhenOff) { EXPECT_EQ(logged(AccessFormat::off, {replay()}), ""); }

TEST(AccessLog, LeavesOutWhatARequestLacks) {
  const std::string not_a_trace = "00-" + std::string(32, '"') + "-00f067aa0ba902b7-01";
  const Json line =
      Json::parse(logged(AccessFormat::json, {{.observed = Outcome::replayed, .traceparent = not_a_trace}}));
  EXPECT_EQ(line["observed"], "replayed");
  for (const char* name : {"key", "reference", "trace_id"}) EXPECT_FALSE(line.contains(name)) << name;
}

TEST(AccessLog, CutsAnEndlessPath) {
  const std::string path(60'000, 'p');
  EXPECT_EQ(Json::parse(logged(AccessFormat::json, {{.path = path}}))["path"], path.substr(0, 2048) + "...");
}

TEST(AccessLog, GivesOneValidLineARequestWhateverItsBytes) {
  std::mt19937 random(1);
  std::vector<std::string> texts(1000);
  std::vector<Access> requests;
  for (std::string& text : texts) {
    while (random() % 40 != 0) text += static_cast<char>(random());
    requests.push_back({.method = text, .path = text, .status = static_cast<int>(requests.size()), .key = text});
  }
  std::istringstream lines(logged(AccessFormat::json, requests));
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) ASSERT_EQ(Json::parse(line)["status"], count);
  EXPECT_EQ(count, 1000);
}

TEST(Log, WritesOneLineAMessageFromItsLevelUp) {
  testing::internal::CaptureStderr();
  set_log_level(Level::warn);
  log(Level::info, "hidden");
  log(Level::error, "two\nlines {} %s");
  finish_logs();
  set_log_level(Level::info);
  const std::string text = testing::internal::GetCapturedStderr();
  EXPECT_THAT(text.substr(0, 24), testing::MatchesRegex("[0-9-]{10}T[0-9:.]{12}Z"));
  EXPECT_EQ(text.substr(24), " error two\\x0Alines {} %s\n");
}

}  // namespace
}  // namespace idemproxy::telemetry
