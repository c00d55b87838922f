#include <gtest/gtest.h>

#include <vector>

#include "idemproxy/core/budget.hpp"
#include "idemproxy/core/disposition.hpp"
#include "idemproxy/core/record.hpp"

namespace idemproxy {
namespace {

Disposition judged(int status, const std::vector<Field>& fields = {}, const StatusSet& release = {}) {
  return judge_response(status, fields, "/orders?a=1", release);
}

TEST(Disposition, FollowsTheStatus) {
  for (const int status : {200, 201, 302, 307, 400, 404, 409, 500})
    EXPECT_EQ(judged(status), Disposition::complete) << status;
  for (const int status : {308, 401, 403, 407, 421, 425, 429})
    EXPECT_EQ(judged(status), Disposition::release) << status;
  for (const int status : {408, 502, 503, 504}) EXPECT_EQ(judged(status), Disposition::unknown) << status;
  EXPECT_EQ(judged(503, {{"retry-after", "1"}}), Disposition::release);
}

TEST(Disposition, ReleasesOnlyARedirectToTheSameResource) {
  for (const char* same : {"/orders/?a=1", "https://other.example/orders?a=1", "//other.example/orders/?a=1#top"}) {
    EXPECT_EQ(judged(307, {{"Location", same}}), Disposition::release) << same;
  }
  for (const char* other : {"/orders/1?a=1", "/orders", "/orders?a=2", "orders?a=1", ""}) {
    EXPECT_EQ(judged(307, {{"Location", other}}), Disposition::complete) << other;
  }
}

TEST(Disposition, TheUpstreamsWordBeatsTheSettingsWhichBeatTheStatus) {
  const StatusSet release = StatusSet().set(502);
  EXPECT_EQ(judged(502, {}, release), Disposition::release);
  EXPECT_EQ(judged(502, {{"X-Idempotency-Outcome", "Store"}}, release), Disposition::complete);
  EXPECT_EQ(judged(201, {{"X-Idempotency-Outcome", "release"}}), Disposition::release);
  EXPECT_EQ(judged(201, {{"X-Idempotency-Outcome", "perhaps"}}), Disposition::complete);
}

TEST(Record, IsUnknownFromTheMomentThatItsLeaseEnds) {
  Record record{.written_at = WallTime(100s), .lease = 10s};
  apply_lapse(record, WallTime(110s - 1ms));
  EXPECT_EQ(record.state, State::in_progress);
  apply_lapse(record, WallTime(110s));
  EXPECT_EQ(record.state, State::unknown);
  EXPECT_EQ(record.cause, Cause::lease_expired);
}

TEST(Record, IsComparedByProofThenBytesThenMeaning) {
  const Id a{{1}};
  const Id b{{2}};
  const Record record{.proof = a, .fingerprint = {{a}, Meaning{a, a}}};
  EXPECT_EQ(compare(record, b, {{a}, Meaning{a, a}}), Match::other_caller);
  EXPECT_EQ(compare(record, a, {{a}, Meaning{b, b}}), Match::same);
  EXPECT_EQ(compare(record, a, {{b}, std::nullopt}), Match::needs_meaning);
  EXPECT_EQ(compare(record, a, {{b}, Meaning{a, a}}), Match::same);
  EXPECT_EQ(compare(record, a, {{b}, Meaning{a, b}}), Match::other_body);
  EXPECT_EQ(compare(record, a, {{b}, Meaning{b, b}}), Match::other_target);
}

TEST(Record, OfAnotherSaltIsNoConflictUntilThatSaltIsTried) {
  const Id a{{1}};
  const Id b{{2}};
  const Record record{.fingerprint = {{.digest = a, .salt = a}, Meaning{a, a}}};
  EXPECT_EQ(compare(record, {}, {{.digest = b, .salt = b}, Meaning{a, b}}), Match::needs_its_salt);
  EXPECT_EQ(compare(record, {}, {{.digest = b, .salt = b}, Meaning{a, a}}), Match::same);
  EXPECT_EQ(compare(record, {}, {{.digest = a, .salt = a}, Meaning{a, b}}), Match::same);
  EXPECT_EQ(compare(record, {}, {{.digest = b, .salt = a}, Meaning{a, b}}), Match::other_body);
  EXPECT_EQ(compare(record, {}, {{.digest = b}, Meaning{a, b}}), Match::other_body);
}

TEST(Budget, KeepsRoomForSmallShares) {
  Budget budget(16 * Budget::small_share);
  Budget::Share large(budget);
  Budget::Share small(budget);
  ASSERT_TRUE(large.grow(14 * Budget::small_share));
  EXPECT_FALSE(large.grow(1));
  EXPECT_TRUE(small.grow(Budget::small_share));
  EXPECT_FALSE(small.grow(1));
  large = Budget::Share();
  EXPECT_TRUE(small.grow(13 * Budget::small_share));
}

TEST(Budget, KeepsRoomForResponses) {
  Budget budget(16 * Budget::small_share);
  Budget::Share request(budget, Budget::Use::request);
  ASSERT_TRUE(request.grow(12 * Budget::small_share));
  EXPECT_FALSE(request.grow(1));
  EXPECT_TRUE(Budget::Share(budget).grow(2 * Budget::small_share));
}

}  // namespace
}  // namespace idemproxy
