#include "servers.hpp"

namespace idemproxy::store {
namespace {

using enum Status;
using testing::ElementsAre;

class Replicas : public testing::Test {
 protected:
  RedisServer primary;
  std::unique_ptr<RedisServer> replica = replica_of(primary);
  Settings settings = settings_for(primary.url());
  Id id = new_id();
};

TEST_F(Replicas, OnlyReservationsWaitForThem) {
  Client client(settings);
  const Id running = new_id();
  ASSERT_EQ(client.status(reserve(running)), created);
  replica->process().pause();
  auto waiting = client.start({reserve(id), reserve(running)});
  ASSERT_TRUE(wait_until([&] { return says(primary, {"INFO", "clients"}, "blocked_clients:1"); }));

  EXPECT_THAT(statuses_of(client.apply_all({reserve(id, "rival"), replace(running, "mine", "mine"),
                                            put(running, "mine", "done"), erase(running, "done")})),
              ElementsAre(held, applied, applied, applied));
  EXPECT_EQ(waiting.wait_for(100ms), std::future_status::timeout);
  replica->process().resume();
  EXPECT_THAT(statuses_of(waiting.get()), ElementsAre(created, applied));
  EXPECT_EQ(replica->command({"EXISTS", key_of(id)}), "1");
}

TEST_F(Replicas, UnconfirmedReservationsAreUncertainAndTheirWaitsDoNotAddUp) {
  settings.timeout = short_timeout;
  Client client(settings);
  ASSERT_TRUE(client.recovers());
  replica->process().pause();
  // One time-out after another, these would take minutes.
  std::vector<std::future<std::vector<Result>>> reservations(300);
  for (auto& reservation : reservations) {
    reservation = client.start({reserve(new_id())});
    client.status(read(id));
  }
  for (auto& reservation : reservations) ASSERT_TRUE(reservation.get()[0].failed());
  EXPECT_TRUE(wait_until([&] {
    return client.status(reserve(new_id())) == uncertain &&
           client.health().problem.find("replicas") != std::string::npos;
  }));
  replica->process().resume();
  EXPECT_TRUE(client.recovers());
  EXPECT_TRUE(client.health().usable);
}

TEST_F(Replicas, AutoFallsToNoneWhenASingleServerLosesItsReplica) {
  Client client(settings);
  ASSERT_EQ(client.status(reserve(id)), created);
  replica->kill();
  EXPECT_EQ(client.status(reserve(new_id())), created);
}

TEST_F(Replicas, ANumberNeverFalls) {
  settings.timeout = short_timeout;
  settings.replicas = 2;
  Client client(settings);
  ASSERT_TRUE(wait_until([&] { return client.status(read(id)) == absent; }));
  EXPECT_THAT(client.health().problem, HasSubstr("store_replicas is 2, and it has 1"));
  EXPECT_EQ(client.status(reserve(id)), uncertain);
  const auto second = replica_of(primary);
  EXPECT_TRUE(client.recovers());
}

TEST_F(Replicas, ZeroWaitsForNone) {
  replica->process().pause();
  settings.replicas = 0;
  EXPECT_EQ(Client(settings).status(reserve(id)), created);
  EXPECT_EQ(calls_of(primary, "wait"), 0);
}

}  // namespace
}  // namespace idemproxy::store
