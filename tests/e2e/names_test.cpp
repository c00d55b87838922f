// Names whose addresses change. nss_wrapper gives the proxy a hosts file of the test's own.
#include <filesystem>

#include "e2e/fixture.hpp"
#include "support/wait.hpp"

namespace idemproxy::test {
namespace {

class Names : public Deployment {
 protected:
  void name_addresses(const std::vector<std::string>& addresses) {
    std::string lines;
    for (const std::string& address : addresses) lines += address + " api.test\n";
    files.write("hosts", lines);
    // nss_wrapper reads the file again only if its time, in whole seconds, has changed.
    std::filesystem::last_write_time(files.file("hosts"),
                                     std::filesystem::file_time_type(std::chrono::seconds(++edits_)));
  }

  Proxy& start_with_hosts(const Arguments& options) {
    return start(options, {.environment = {"LD_PRELOAD=libnss_wrapper.so", "NSS_WRAPPER_HOSTS=" + files.file("hosts"),
                                           "NSS_WRAPPER_DISABLE_DEEPBIND=1",
                                           "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0"}});
  }

  const Arguments by_name = {"--upstream", "http://api.test:" + std::to_string(upstream.address().port)};

 private:
  int edits_ = 0;
};

TEST_F(Names, EveryAddressIsTried) {
  name_addresses({"127.0.0.3", "127.0.0.1", "127.0.0.4"});
  EXPECT_EQ(ask(start_with_hosts(by_name), keyed("k")), "201 run 1");
}

TEST_F(Names, ABusyConnectionFollowsTheUpstreamsName) {
  const Upstream moved({.address = {.host = "127.0.0.2", .port = upstream.address().port}});
  name_addresses({"127.0.0.1"});
  const Proxy& proxy = start_with_hosts(by_name + Arguments{"--threads", "1", "--upstream-idle-timeout", "1h"});
  ASSERT_EQ(ask(proxy, get("/")), "201 run 1");
  name_addresses({"127.0.0.2"});
  EXPECT_TRUE(wait_until([&] { return proxy.send(get("/")).status != 201 || moved.runs() != 0; }, 3 * patience));
  EXPECT_EQ(moved.runs(), 1);
}

TEST_F(Names, TheStoreIsFoundOnceItsNameLeadsToIt) {
  const RedisServer server;
  name_addresses({"127.0.0.2"});
  const Proxy& proxy = start_with_hosts({"--store", "redis://api.test:" + std::to_string(server.port())});
  const std::string unavailable = "503 IDEMPOTENCY_STORE_UNAVAILABLE";
  ASSERT_EQ(ask(proxy, keyed("k")), unavailable);
  name_addresses({"127.0.0.1"});
  EXPECT_EQ(ask_while(unavailable, proxy, keyed("k")), "201 run 1");
}

}  // namespace
}  // namespace idemproxy::test
