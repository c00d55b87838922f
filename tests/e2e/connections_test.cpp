// The connections on both sides: transports, the pool, tunnels and streams.
#include <atomic>
#include <filesystem>

#include "e2e/fixture.hpp"

namespace idemproxy::test {
namespace {

class Transport : public Deployment {
 protected:
  Arguments tls_listener() const {
    return {"--tls-cert", certificate.certificate_file(), "--tls-key", certificate.key_file()};
  }

  static bool is_asleep(const Proxy& proxy) {
    const std::filesystem::directory_iterator threads("/proc/" + std::to_string(proxy.process().pid()) + "/task");
    return std::ranges::all_of(threads,
                               [](const auto& thread) { return contains(read_file(thread.path() / "stat"), ") S "); });
  }

  static void expect_protection(const Proxy& proxy) {
    EXPECT_EQ(ask(proxy, keyed("k", varied_bytes(mebibyte))), "201 run 1");
    EXPECT_EQ(ask(proxy, keyed("k", varied_bytes(mebibyte))), "201 run 1 replayed");
    EXPECT_EQ(ask(proxy, get("/")), "201 run 2");
  }

  Certificate certificate;
};

TEST_F(Transport, TheListenerSpeaksTls) {
  const std::string body = varied_bytes(mebibyte);
  upstream.always({201, {}, body});
  const Proxy& proxy = start(tls_listener());
  EXPECT_NE(proxy.send(get("/in-the-clear")).status, 201);

  Socket client = proxy.connect();
  ASSERT_TRUE(client.connect_tls(certificate.authority_file()));
  EXPECT_TRUE(round_trip(client, {"PUT", "/", {}, body}).body == body);
  EXPECT_TRUE(upstream.last().body == body);
  EXPECT_EQ(upstream.last().header("X-Forwarded-Proto"), "https");
  EXPECT_EQ(gist(round_trip(client, keyed("k"))), "201");
  EXPECT_EQ(gist(round_trip(client, keyed("k"))), "201 replayed");
}

TEST_F(Transport, ClientsThatShareAThreadNeverGetEachOthersBytes) {
  upstream.script([](Exchange& exchange) { exchange.socket.send(Response{201, {}, exchange.request.body}.text()); });
  for (const bool tls : {false, true}) {
    const Proxy& proxy = start(Arguments{"--threads", "1"} + (tls ? tls_listener() : Arguments{}));
    std::vector<Socket> clients;
    std::vector<Request> requests;
    for (std::size_t i = 0; i < 24; ++i) {
      clients.push_back(proxy.connect());
      ASSERT_TRUE(!tls || clients.back().connect_tls(certificate.authority_file()));
      const std::string name = std::to_string(i) + (tls ? "-tls" : "");
      const Request request = keyed(name, name + std::string(i * i * 20, static_cast<char>('a' + i)));
      requests.push_back(i % 3 == 0 ? Request{"PUT", "/", {}, request.body} : request);
    }
    // All of a round's pieces are there when it wakes, and the first ones end in the middle of a head.
    for (const auto& [from, size] : {std::pair<std::size_t, std::size_t>{0, 20}, {20, std::string::npos}}) {
      freeze(proxy);
      for (std::size_t i = 0; i < clients.size(); ++i) clients[i].send(requests[i].text().substr(from, size));
      proxy.process().resume();
      ASSERT_TRUE(wait_until([&] { return is_asleep(proxy); }));
    }
    for (std::size_t i = 0; i < clients.size(); ++i)
      EXPECT_TRUE(read_response(clients[i]).body == requests[i].body) << i;
  }
}

TEST_F(Transport, TheProxySleepsOnceALoneClientHasStopped) {
  const Proxy& proxy = start({"--threads", "1"});
  Socket client = proxy.connect();
  for (int i = 0; i < 500; ++i) ASSERT_EQ(round_trip(client, keyed("")).status, 400);
  EXPECT_TRUE(wait_until([&] { return is_asleep(proxy); }));
}

TEST_F(Transport, AHandshakeThatNeverComesTimesOut) {
  EXPECT_TRUE(start(tls_listener() + Arguments{"--client-timeout", "200ms"}).connect().ends());
}

TEST_F(Transport, TheUpstreamMaySpeakTls) {
  const Upstream secure({.certificate = &certificate});
  expect_protection(start({"--upstream", secure.url(), "--upstream-ca", certificate.authority_file()}));
}

TEST_F(Transport, AnUnverifiedUpstreamGetsNothingAndTheKeyStaysFree) {
  const Certificate misnamed("DNS:elsewhere.test");
  const Upstream unknown_authority({.certificate = &certificate});
  const Upstream wrong_name({.certificate = &misnamed});
  const std::string by_name = "https://localhost:" + std::to_string(wrong_name.address().port);
  EXPECT_EQ(ask(start({"--upstream", unknown_authority.url()}), keyed("k")), "502 UPSTREAM_UNREACHABLE");
  for (const std::string& url : {wrong_name.url(), by_name}) {
    EXPECT_EQ(ask(start({"--upstream", url, "--upstream-ca", misnamed.authority_file()}), keyed("k")),
              "502 UPSTREAM_UNREACHABLE");
  }
  EXPECT_EQ(unknown_authority.runs() + wrong_name.runs(), 0);
  EXPECT_EQ(ask(start(), keyed("k")), "201 run 1");
}

TEST_F(Transport, TheUpstreamMayBeAUnixSocket) {
  const Upstream local({.address = {.path = files.file("api.sock")}});
  expect_protection(start({"--upstream", local.url()}));
}

TEST_F(Transport, TheUpstreamMayHaveAName) {
  expect_protection(start({"--upstream", "http://localhost:" + std::to_string(upstream.address().port)}));
}

TEST_F(Transport, BothSidesMayUseIpv6) {
  if (!contains(read_file("/proc/net/if_inet6"), " lo\n")) GTEST_SKIP() << "this machine has no IPv6 loopback";
  const Upstream modern({.address = {.host = "::1"}});
  expect_protection(start({"--upstream", modern.url(), "--listen", "[::1]:0"}));
  EXPECT_EQ(modern.last().header("X-Forwarded-For"), "::1");
}

class Pool : public Deployment {
 protected:
  const Proxy& start_with_pooled_connection() {
    const Proxy& proxy = start({"--threads", "1", "--upstream-idle-timeout", "1m"});
    EXPECT_EQ(ask(proxy, get("/")), "201 run 1");
    return proxy;
  }
};

TEST_F(Pool, ClientsShareOneConnection) {
  const Proxy& proxy = start_with_pooled_connection();
  EXPECT_EQ(ask(proxy, keyed("k").with("Connection", "close")), "201 run 2");
  EXPECT_EQ(ask(proxy, {"PUT", "/", {}, "body"}), "201 run 3");
  EXPECT_EQ(upstream.connections(), 1);
}

TEST_F(Pool, ASafeRequestIsTriedOnceMore) {
  const Proxy& proxy = start_with_pooled_connection();
  upstream.script([](Exchange& exchange) { exchange.run == 2 ? hang_up(exchange) : create(exchange); });
  EXPECT_EQ(ask(proxy, get("/")), "201 run 3");
  upstream.script(hang_up);
  EXPECT_EQ(ask(proxy, get("/")), "502 UPSTREAM_FAILED");
  EXPECT_EQ(upstream.runs(), 5);
}

TEST_F(Pool, AnUnsafeRequestIsNeverResent) {
  const Proxy& proxy = start_with_pooled_connection();
  upstream.script(hang_up);
  EXPECT_EQ(ask(proxy, {"POST"}), "502 UPSTREAM_FAILED");
  EXPECT_EQ(upstream.runs(), 2);
}

TEST_F(Pool, AnUpstreamRestartBetweenRequestsStrandsNoKey) {
  const Proxy& proxy = start_with_pooled_connection();
  for (int run = 2; run <= 20; ++run) {
    upstream.stop();
    upstream.start();
    ASSERT_EQ(ask(proxy, keyed(std::to_string(run))), "201 run " + std::to_string(run));
  }
}

TEST_F(Pool, ManyClosesThatComeAtOnceStrandNoKey) {
  use_redis();
  const Proxy& proxy = start({"--threads", "1", "--upstream-idle-timeout", "1m", "--store-timeout", "20s"});
  std::vector<Socket> clients(100);
  for (Socket& client : clients) client = begin_held(proxy, get("/"));
  upstream.release();
  for (Socket& client : clients) ASSERT_EQ(read_response(client).status, 201);
  // More closes follow the reservation's reply than one look at the kernel reports.
  relay->inject({.hold_replies = true});
  Socket first = proxy.begin(keyed("k"));
  ASSERT_TRUE(wait_until([&] { return redis->command({"DBSIZE"}) != "0"; }));
  freeze(proxy);
  relay->heal();
  upstream.stop();
  upstream.start();
  proxy.process().resume();
  EXPECT_EQ(answer(first), "201 run 101");
}

TEST_F(Pool, BytesAfterAResponseNeverAnswerTheNextRequest) {
  const Proxy& proxy = start_with_pooled_connection();
  upstream.script([](Exchange& exchange) { exchange.socket.send(Response{200}.text() + Response{418}.text()); });
  EXPECT_EQ(ask(proxy, get("/")), "200");
  upstream.script(create);
  EXPECT_EQ(ask(proxy, keyed("k")), "201 run 3");
}

TEST_F(Pool, AConnectionThatTheUpstreamWillCloseIsNotReused) {
  const Proxy& proxy = start_with_pooled_connection();
  upstream.always({200, {{"Connection", "close"}}});
  proxy.send(keyed("a"));
  proxy.send(keyed("b"));
  EXPECT_EQ(upstream.connections(), 2);
}

class Streams : public Deployment {
 protected:
  static constexpr std::size_t flood_size = 128 * mebibyte;
  using Progress = std::atomic<std::size_t>;

  static void flood(Socket& socket, Progress& sent) {
    const std::string piece(mebibyte, 'x');
    while (sent < flood_size && socket.send(piece)) sent += piece.size();
  }

  /// How much was sent when the sender first stood still.
  static std::size_t stalled_at(const Progress& sent) {
    EXPECT_TRUE(wait_until([&] { return sent > 0; }));
    for (std::size_t seen = sent;; seen = sent) {
      if (!wait_until([&] { return sent != seen; }, 300ms)) return seen;
    }
  }

  static std::size_t drain(Socket& socket) {
    std::size_t total = 0;
    for (std::size_t size = 1; size > 0 && total < flood_size; total += size) size = socket.read_some().size();
    return total;
  }

  static Request websocket() {
    return get("/chat").with("Connection", "keep-alive, Upgrade").with("Upgrade", "websocket");
  }
};

TEST_F(Streams, ASlowClientHoldsBackADownload) {
  const auto sent = std::make_shared<Progress>();
  upstream.script([sent](Exchange& exchange) {
    exchange.reply({200, {{"Content-Length", std::to_string(flood_size)}}});
    flood(exchange.socket, *sent);
  });
  Socket client = start().begin(get("/"));
  EXPECT_EQ(read_response_head(client).status, 200);
  EXPECT_LT(stalled_at(*sent), flood_size / 2);
  EXPECT_EQ(drain(client), flood_size);
}

TEST_F(Streams, ASlowUpstreamHoldsBackAnUpload) {
  upstream.on_head([](Exchange& exchange) {
    exchange.wait_at("read");
    exchange.reply({drain(exchange.socket) == flood_size ? 200 : 400});
    exchange.close();
  });
  Socket client = start().begin({"POST", "/", {{"Content-Length", std::to_string(flood_size)}}});
  Progress sent = 0;
  std::thread sender([&] { flood(client, sent); });
  EXPECT_LT(stalled_at(sent), flood_size / 2);
  upstream.open("read");
  sender.join();
  EXPECT_EQ(answer(client), "200");
}

TEST_F(Streams, BodiesFlowBothWaysAtOnce) {
  upstream.on_head([](Exchange& exchange) {
    exchange.socket.send(stream_head);
    for (std::string data; !(data = read_chunk(exchange.socket).value_or("")).empty();)
      exchange.socket.send(chunk(data));
    exchange.socket.send("0\r\n\r\n");
    exchange.close();
  });
  Socket client = start().connect();
  client.send("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk("ping"));
  ASSERT_EQ(read_response_head(client).status, 200);
  EXPECT_EQ(read_chunk(client), "ping");
  client.send(chunk("pong"));
  EXPECT_EQ(read_chunk(client), "pong");
  client.send("0\r\n\r\n");
  EXPECT_EQ(read_chunk(client), "");
}

TEST_F(Streams, AnUnfinishedUploadNeverLooksWhole) {
  Socket client = start().connect();
  client.send("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk("a part"));
  EXPECT_TRUE(wait_until([&] { return upstream.connections() == 1; }));
  client.close();
  EXPECT_TRUE(wait_until([&] { return upstream.open_connections() == 0; }));
  EXPECT_EQ(upstream.runs(), 0);
}

TEST_F(Streams, TheUpstreamLearnsThatAnUnkeyedClientLeft) {
  upstream.script([](Exchange& exchange) { exchange.closing = exchange.socket.ends(); });
  Socket client = start().begin(get("/long-poll"));
  EXPECT_TRUE(upstream.wait_for_runs(1));
  client.close();
  EXPECT_TRUE(wait_until([&] { return upstream.open_connections() == 0; }));
  EXPECT_EQ(upstream.runs(), 1);
}

TEST_F(Streams, AWebSocketIsATunnelThatMayFallSilent) {
  upstream.script([](Exchange& exchange) {
    exchange.socket.send(Response{101, {{"Connection", "Upgrade"}, {"Upgrade", "websocket"}}, "hello"}.text());
    for (std::string bytes; !(bytes = exchange.socket.read_some()).empty();) exchange.socket.send(bytes);
    exchange.socket.send("bye");
    exchange.close();
  });
  Socket client = start({"--client-timeout", "300ms", "--upstream-timeout", "300ms"}).begin(websocket());
  const Response switched = read_response_head(client);
  ASSERT_EQ(switched.status, 101);
  for (const Headers& headers : {switched.headers, upstream.last().headers}) {
    EXPECT_EQ(headers.get("Upgrade"), "websocket");
    EXPECT_STRCASEEQ(headers.get("Connection").c_str(), "upgrade");
  }
  EXPECT_EQ(client.read(5), "hello");
  EXPECT_TRUE(client.silent_for(700ms));
  const std::string frames = varied_bytes(50 * kibibyte);
  client.send(frames);
  EXPECT_TRUE(client.read(frames.size()) == frames);
  client.half_close();
  EXPECT_EQ(client.read(3), "bye");
  EXPECT_TRUE(client.ends());
}

TEST_F(Streams, ARefusedUpgradeOpensNoTunnel) {
  Socket client = start().connect();
  EXPECT_EQ(gist(round_trip(client, websocket())), "201 run 1");
  EXPECT_EQ(gist(round_trip(client, keyed("k"))), "201 run 2");
  EXPECT_EQ(gist(round_trip(client, keyed("k"))), "201 run 2 replayed");
}

}  // namespace
}  // namespace idemproxy::test
