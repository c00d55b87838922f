#include "idemproxy/engine/verdict.hpp"

#include <gtest/gtest.h>

namespace idemproxy::engine {
namespace {

TEST(Verdict, KeepsOnlyTheHeadersThatAReplayMayRepeat) {
  const Verdict verdict =
      parse_verdict(R"({"verdict": "executed", "response": {"status": 201, "body": "ok", "headers": {
      "Content-Length": 99, "Connection": "close", "Set-Cookie": "a=b", "Location": "/1", "Vary": ["A", "B"]}}})");
  ASSERT_TRUE(verdict.response);
  EXPECT_EQ(verdict.response->headers, "Location: /1\r\nVary: A\r\nVary: B\r\n");
  EXPECT_EQ(verdict.response->reason, "Created");
  EXPECT_EQ(verdict.location, "/1");
}

TEST(Verdict, OfAnEndpointMayHaveMembersOfItsOwn) {
  EXPECT_EQ(parse_verdict(R"({"verdict": "not_executed", "trace": 7})").kind, Verdict::Kind::not_executed);
}

TEST(Verdict, RefusesWhatIsNotClearlyOne) {
  for (const char* text : {
           "",
           R"(["executed"])",
           R"({"verdict": "failed"})",
           R"({"verdict": "executed", "attempt": "1"})",
           R"({"verdict": "not_executed", "response": {"status": 200}})",
           R"({"verdict": "executed", "response": {"status": 101}})",
           R"({"verdict": "executed", "response": {"status": 200, "body": {"id": 1}}})",
           R"({"verdict": "executed", "response": {"status": 200, "headers": {"A": "1\r\nB: 2"}}})",
           R"({"verdict": "executed", "response": {"status": 200, "headers": {"A: 1\r\nB": "2"}}})",
       }) {
    EXPECT_THROW(parse_verdict(text), std::invalid_argument) << text;
  }
}

}  // namespace
}  // namespace idemproxy::engine
