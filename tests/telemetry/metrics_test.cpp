#include "idemproxy/telemetry/metrics.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace idemproxy::telemetry {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The value of the series that is written exactly so, or -1.
double sample(const Metrics& metrics, const std::string& series) {
  const std::string page = metrics.render();
  const std::size_t at = page.find('\n' + series + ' ');
  return at == std::string::npos ? -1 : std::stod(page.substr(at + series.size() + 2));
}

constexpr auto replayed = static_cast<std::size_t>(Outcome::replayed);

TEST(Metrics, AddUpTheThreads) {
  Metrics metrics;
  for (const std::uint64_t amount : {2U, 3U}) {
    Recorder& recorder = metrics.add_recorder();
    recorder.route("/a/**").requests[replayed].add(amount);
    recorder.route("/a/**").observed[replayed].add();
    recorder.verdicts[static_cast<std::size_t>(VerdictKind::not_executed)].add(amount);
    recorder.divergences.add(amount);
  }
  EXPECT_EQ(sample(metrics, R"(idemproxy_requests_total{route="/a/**",outcome="replayed"})"), 5);
  EXPECT_EQ(sample(metrics, R"(idemproxy_observed_total{route="/a/**",outcome="replayed"})"), 2);
  EXPECT_EQ(sample(metrics, R"(idemproxy_reconciliations_total{verdict="not_executed"})"), 5);
  EXPECT_EQ(sample(metrics, "idemproxy_divergences_total"), 5);
}

TEST(Metrics, GiveEveryOutcomeOfARouteInUseAndNoneOfAnother) {
  Metrics metrics;
  Recorder& recorder = metrics.add_recorder();
  recorder.route("/unused");
  recorder.route("/\"used\"").requests[replayed].add();
  EXPECT_EQ(sample(metrics, R"(idemproxy_requests_total{route="/\"used\"",outcome="idempotency_conflict"})"), 0);
  EXPECT_THAT(metrics.render(), Not(HasSubstr("/unused")));
}

TEST(Metrics, CountAValueInEachBucketFromItsBoundUp) {
  Metrics metrics;
  metrics.add_recorder().store_duration.observe(1s);
  Recorder& other = metrics.add_recorder();
  other.store_duration.observe(1s + 1us);
  other.store_duration.observe(2min);
  other.store_duration.observe(-1s);
  EXPECT_EQ(sample(metrics, R"(idemproxy_store_duration_seconds_bucket{le="0.5"})"), 1);
  EXPECT_EQ(sample(metrics, R"(idemproxy_store_duration_seconds_bucket{le="1"})"), 2);
  EXPECT_EQ(sample(metrics, R"(idemproxy_store_duration_seconds_bucket{le="60"})"), 3);
  EXPECT_EQ(sample(metrics, R"(idemproxy_store_duration_seconds_bucket{le="+Inf"})"), 4);
  EXPECT_DOUBLE_EQ(sample(metrics, "idemproxy_store_duration_seconds_sum"), 122.000001);
  EXPECT_EQ(sample(metrics, "idemproxy_request_duration_seconds_count"), 0);
}

TEST(Metrics, ShowTheStateOfTheStore) {
  Metrics metrics;
  EXPECT_EQ(sample(metrics, "idemproxy_store_up"), 0);
  metrics.set_store_up(true);
  metrics.set_open_records({2, 1500ms}, {7, 1h}, 3);
  EXPECT_EQ(sample(metrics, R"(idemproxy_open_records{state="unreadable"})"), 3);
  EXPECT_EQ(sample(metrics, "idemproxy_store_up"), 1);
  EXPECT_EQ(sample(metrics, R"(idemproxy_open_records{state="unknown"})"), 7);
  EXPECT_EQ(sample(metrics, R"(idemproxy_oldest_open_record_seconds{state="in_progress"})"), 1.5);
}

}  // namespace
}  // namespace idemproxy::telemetry
