#include "servers.hpp"

namespace idemproxy::store {
namespace {

using enum Status;

class Sentinel : public testing::Test {
 protected:
  static bool flags(const RedisServer& sentinel, const std::string& flag) {
    const std::vector<std::string> fields = sentinel.items({"SENTINEL", "MASTER", "main"});
    return (std::ranges::find(fields, "flags") + 1)->find(flag) != std::string::npos;
  }

  /// The primary still takes the write, but it is not confirmed.
  static bool stops_confirming(Client& client) {
    return wait_until([&] { return client.status(reserve(new_id())) == uncertain; });
  }

  RedisServer primary;
  Sentinels sentinels;
  Id id = new_id();
};

TEST_F(Sentinel, FollowsAFailoverAndKeepsWhatWasConfirmed) {
  const auto replica = replica_of(primary);
  sentinels.add_three(primary, "sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 2000");
  Client client(settings_for(sentinels.url()));
  ASSERT_EQ(client.status(reserve(id)), created);
  // A hang is the harder case: no connection closes.
  primary.process().pause();
  ASSERT_TRUE(client.recovers());
  EXPECT_THAT(replica->command({"ROLE"}), testing::StartsWith("master"));
  EXPECT_EQ(client.status(put(id, "mine", "done")), applied);
}

class ManualFailover : public Sentinel, public testing::WithParamInterface<std::size_t> {};

INSTANTIATE_TEST_SUITE_P(Replicas, ManualFailover, testing::Values(1, 2));

TEST_P(ManualFailover, LosesNothingConfirmedThoughTheOldPrimaryStillTakesWrites) {
  const auto successor = replica_of(primary, {"--replica-priority", "1", "--repl-diskless-sync", "no"});
  const auto bystander = GetParam() == 2 ? replica_of(primary) : nullptr;
  for (int i = 0; i < 3; ++i) sentinels.add(primary);
  ASSERT_TRUE(wait_until([&] {
    const std::vector<std::string> fields = sentinels[0].items({"SENTINEL", "REPLICAS", "main"});
    return static_cast<std::size_t>(std::ranges::count(fields, "ok")) == GetParam();
  }));
  Client client(settings_for(sentinels.url()));
  ASSERT_TRUE(client.recovers());
  ASSERT_EQ(sentinels[0].command({"SENTINEL", "FAILOVER", "main"}), "OK");

  std::vector<Id> confirmed;
  ASSERT_TRUE(wait_until([&] {
    const Id next = new_id();
    if (client.status(reserve(next)) != created) return false;
    confirmed.push_back(next);
    return primary.command({"EXISTS", key_of(next)}) == "0";
  }));
  for (const Id& key : confirmed) ASSERT_EQ(successor->command({"EXISTS", key_of(key)}), "1");
}

TEST_F(Sentinel, AReplicaThatComesAndIsPromotedAtOnceVoidsTheVotes) {
  primary.command({"CONFIG", "SET", "repl-diskless-sync", "no"});
  const RedisServer replica;
  sentinels.add(primary);
  Client client(settings_for(sentinels.url(), short_timeout));
  ASSERT_TRUE(client.recovers());
  // The votes are still fresh after this, and the client has had no chance to see the replica.
  client.inside([&](Store&) {
    sentinels[0].process().pause();
    replica.command({"REPLICAOF", "127.0.0.1", std::to_string(primary.port())});
    EXPECT_TRUE(
        wait_until([&] { return primary.command({"INFO", "stats"}).find("sync_full:1") != std::string::npos; }));
    replica.command({"REPLICAOF", "NO", "ONE"});
  });
  EXPECT_TRUE(client.apply(reserve(id)).failed());
  sentinels[0].process().resume();
  EXPECT_TRUE(client.recovers());
}

TEST_F(Sentinel, AReplicaMustConfirmFromTheMomentThatItHasItsCopy) {
  primary.command({"CONFIG", "SET", "repl-diskless-sync", "yes"});
  primary.command({"CONFIG", "SET", "repl-diskless-sync-delay", "1000"});
  RedisServer replica({"--replicaof", "127.0.0.1", std::to_string(primary.port())});
  const auto replica_is = [&](const std::string& state) {
    return wait_until([&] { return primary.command({"INFO", "replication"}).find(state) != std::string::npos; });
  };
  ASSERT_TRUE(replica_is("state=wait_bgsave"));
  sentinels.add(primary);
  Client client(settings_for(sentinels.url(), short_timeout));
  ASSERT_TRUE(client.recovers());
  replica.process().pause();
  primary.command({"CONFIG", "SET", "repl-diskless-sync-delay", "0"});
  ASSERT_TRUE(replica_is("state=online"));
  EXPECT_TRUE(client.apply(reserve(id)).failed());
}

TEST_F(Sentinel, OneOfTwoReplicasIsEnoughEvenWithoutSentinels) {
  const auto staying = replica_of(primary);
  const auto leaving = replica_of(primary);
  sentinels.add(primary);
  Client client(settings_for(sentinels.url()));
  ASSERT_EQ(client.status(reserve(id)), created);
  sentinels[0].kill();
  leaving->kill();
  EXPECT_EQ(client.status(reserve(new_id())), created);
}

TEST_F(Sentinel, TheHighestEpochWinsAndThoseThatLagDoNotTakeItBack) {
  const RedisServer newer;
  sentinels.add(primary, "sentinel config-epoch main 4");
  sentinels.add(primary, "sentinel config-epoch main 4");
  sentinels.add(newer, "sentinel config-epoch main 5");
  newer.command({"SET", key_of(id), "on the newer one"});
  Client client(settings_for(sentinels.url()));
  ASSERT_TRUE(wait_until([&] { return client.status(read(id)) == held; }));

  sentinels[2].kill();
  EXPECT_FALSE(wait_until([&] { return client.status(read(id)) != held; }, 700ms));
}

TEST_F(Sentinel, FollowsSentinelsThatWereSetUpAnew) {
  const RedisServer successor;
  RedisServer& sentinel = sentinels.add(primary, "sentinel config-epoch main 9");
  Client client(settings_for(sentinels.url()));
  ASSERT_EQ(client.status(reserve(id)), created);
  primary.kill();
  sentinel.command({"SENTINEL", "REMOVE", "main"});
  sentinel.command({"SENTINEL", "MONITOR", "main", "127.0.0.1", std::to_string(successor.port()), "1"});
  EXPECT_TRUE(client.recovers());
}

TEST_F(Sentinel, APrimaryWithoutAReplicaNeedsAMajorityOfAllSentinels) {
  sentinels.add_three(primary);
  // The other two are found through this one.
  Client client(settings_for("redis+sentinel://" + sentinels[0].address().text() + "/main", short_timeout));
  ASSERT_TRUE(client.recovers());
  sentinels[1].kill();
  ASSERT_TRUE(client.recovers());
  sentinels[2].process().pause();
  EXPECT_TRUE(stops_confirming(client));
  sentinels[2].process().resume();
  EXPECT_TRUE(client.recovers());
}

TEST_F(Sentinel, OneSentinelUnderTwoNamesIsOneVote) {
  const std::string port = std::to_string(sentinels.add(primary).port());
  const test::ReservedPort gone;
  Client client(
      settings_for("redis+sentinel://127.0.0.1:" + port + ",localhost:" + port + "," + gone.address().text() + "/main",
                   short_timeout));
  ASSERT_TRUE(stops_confirming(client));
  EXPECT_TRUE(client.apply(reserve(id)).failed());
}

TEST_F(Sentinel, OneDownFlagOutweighsAMajority) {
  sentinels.add(primary);
  sentinels.add(primary);
  Client client(settings_for(sentinels.url(), short_timeout));
  ASSERT_TRUE(client.recovers());

  // This one cannot sign in, so to it the primary is down.
  primary.command({"ACL", "SETUSER", "mute", "on", ">pw", "+@all", "-ping", "&*"});
  RedisServer& doubter = sentinels.add(
      primary, "sentinel down-after-milliseconds main 200\nsentinel auth-user main mute\nsentinel auth-pass main pw");
  ASSERT_TRUE(wait_until([&] { return flags(doubter, "s_down"); }));
  Client informed(settings_for(sentinels.url(), short_timeout));
  ASSERT_TRUE(stops_confirming(informed));
  EXPECT_TRUE(informed.apply(reserve(id)).failed());
  primary.command({"ACL", "SETUSER", "mute", "+ping"});
  EXPECT_TRUE(informed.recovers());
}

TEST_F(Sentinel, AConfirmationDoesNotOutlastAPauseOfTheProcess) {
  sentinels.add(primary);
  Client client(settings_for(sentinels.url()));
  ASSERT_EQ(client.status(reserve(new_id())), created);
  sentinels[0].process().pause();
  primary.process().pause();
  auto reservation = client.start({reserve(id)});
  for (int turn = 0; turn < 2; ++turn) client.inside([](Store&) {});
  client.inside([&](Store&) {
    primary.process().resume();
    std::this_thread::sleep_for(1100ms);
  });
  EXPECT_EQ(reservation.wait_for(200ms), std::future_status::timeout);
  sentinels[0].process().resume();
  EXPECT_EQ(reservation.get()[0].status, created);
}

TEST_F(Sentinel, AHungReplicaIsNotWaitedForOnceTheMajorityConfirms) {
  const auto replica = replica_of(primary);
  sentinels.add(primary);
  Client client(settings_for(sentinels.url(), 20s));
  ASSERT_EQ(client.status(reserve(id)), created);
  replica->process().pause();
  auto reservation = client.start({reserve(new_id())});
  EXPECT_EQ(reservation.wait_for(300ms), std::future_status::timeout);
  EXPECT_EQ(reservation.get()[0].status, created);
}

TEST_F(Sentinel, SentinelsMayOrMayNotShareThePassword) {
  const RedisServer guarded({"--requirepass", "pw"});
  sentinels.add(guarded, "sentinel auth-pass main pw");
  sentinels.add(guarded, "sentinel auth-pass main pw", {"--requirepass", "pw"});
  // It takes the votes of both.
  EXPECT_EQ(Client(settings_for(sentinels.url(":pw@"))).status(reserve(id)), created);
}

TEST_F(Sentinel, SaysWhyNoPrimaryIsFound) {
  Settings settings = settings_for("redis+sentinel://" + sentinels.add(primary).address().text() + "/misspelt", 1h);
  Client client(settings);
  EXPECT_EQ(client.status(reserve(id)), refused);
  EXPECT_THAT(client.health().problem, HasSubstr("No such master"));
}

}  // namespace
}  // namespace idemproxy::store
