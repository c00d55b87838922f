// An API behind the proxy behaves as it did without it.
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "e2e/fixture.hpp"

namespace idemproxy::test {
namespace {

/// Protected and unprotected requests take different paths through the proxy, and both must be faithful.
class Fidelity : public Deployment, public testing::WithParamInterface<const char*> {
 protected:
  /// A POST that has a new key, or none.
  Request post(std::string body = "some bytes") {
    Request request{"POST", "/orders", {}, std::move(body)};
    return std::string_view(GetParam()) == "keyed" ? request.with("Idempotency-Key", std::to_string(++keys_)) : request;
  }

 private:
  int keys_ = 0;
};
INSTANTIATE_TEST_SUITE_P(, Fidelity, testing::Values("keyed", "unkeyed"), [](const auto& kind) { return kind.param; });

Headers without(Headers headers, const Arguments& names) {
  for (const std::string& name : names) headers.remove(name);
  return headers;
}

TEST_P(Fidelity, TheRequestPassesUnchanged) {
  Request request = post(varied_bytes(3 * mebibyte)).to("/a/../%7Eb//c;d?x=%2f&&y=[1]+|");
  const Headers unusual = {{"x-UPPER", "a,  b"}, {"Accept", "1"}, {"hOsT", "Shop.test:81"},
                           {"X-Empty", ""},      {"accept", "2"}, {"X-Latin", "\xe9"}};
  request.headers.insert(request.headers.end(), unusual.begin(), unusual.end());
  EXPECT_EQ(ask(start(), request), "201 run 1");

  const Request seen = upstream.last();
  EXPECT_EQ(seen.target, request.target);
  EXPECT_TRUE(seen.body == request.body);
  EXPECT_EQ(without(seen.headers, {"Content-Length", "X-Forwarded-For", "X-Forwarded-Proto", "X-Idempotency-Reference",
                                   "X-Idempotency-Attempt"}),
            request.headers);
}

TEST_P(Fidelity, TheResponsePassesUnchanged) {
  const std::string response =
      "HTTP/1.1 299 Quite Fine\r\nset-cookie: a=1\r\nX-ODD: \xe9\r\nSet-Cookie: b=2\r\n"
      "Date: Sun, 06 Nov 1994 08:49:37 GMT\r\nContent-Length: 2\r\n\r\nok";
  upstream.script([response](Exchange& exchange) { exchange.socket.send(response); });
  EXPECT_EQ(start().begin(post()).read_until("\r\n\r\nok").value_or("") + "\r\n\r\nok", response);
}

TEST_P(Fidelity, HopByHopHeadersAreDropped) {
  const Headers hops = {{"Connection", "keep-alive, x-hop"},
                        {"X-Hop", "1"},
                        {"Keep-Alive", "timeout=5"},
                        {"Proxy-Connection", "keep-alive"}};
  upstream.always({200, hops});
  Request request = post();
  request.headers.insert(request.headers.end(), hops.begin(), hops.end());
  const Response response = start().send(request);
  for (const auto& [name, value] : hops) {
    EXPECT_NE(upstream.last().header(name), value);
    EXPECT_NE(response.header(name), value);
  }
}

TEST_P(Fidelity, ConnectionCannotDropWhatMatters) {
  const Request request = post("body").with("Authorization", "Bearer a").with("X-API-Key", "b").with("Cookie", "c=d");
  start().send(request.with("Connection", "Idempotency-Key, Authorization, X-API-Key, Cookie, Host, Content-Length"));
  for (const auto& [name, value] : request.headers) EXPECT_EQ(upstream.last().header(name), value);
  EXPECT_EQ(upstream.last().header("Host"), "api.test");
  EXPECT_EQ(upstream.last().body, "body");
}

TEST_P(Fidelity, AClientCannotSetTheReferenceOrTheAttempt) {
  start().send(post().with("X-Idempotency-Reference", "forged").with("X-Idempotency-Attempt", "forged"));
  EXPECT_FALSE(contains(upstream.last().text(), "forged"));
}

TEST_P(Fidelity, ForwardedHeadersFollowTheOption) {
  const Proxy& appending = start();
  appending.send(post());
  EXPECT_EQ(upstream.last().header("X-Forwarded-For"), "127.0.0.1");
  EXPECT_EQ(upstream.last().header("X-Forwarded-Proto"), "http");
  appending.send(post().with("X-Forwarded-For", "192.0.2.1").with("X-Forwarded-Proto", "https"));
  EXPECT_EQ(upstream.last().header("X-Forwarded-For"), "192.0.2.1, 127.0.0.1");
  EXPECT_EQ(upstream.last().headers.all("X-Forwarded-Proto"), Arguments{"https"});
  start({"--forwarded-for", "preserve"}).send(post().with("X-Forwarded-For", "192.0.2.1"));
  EXPECT_EQ(upstream.last().headers.all("X-Forwarded-For"), Arguments{"192.0.2.1"});
}

TEST_P(Fidelity, AClientThatExpects100GetsIt) {
  Socket client = start().connect();
  client.send(post("").with("Expect", "100-continue").with("Content-Length", "4").text());
  EXPECT_PRED2(contains, client.read_until("\r\n\r\n").value_or(""), "HTTP/1.1 100");
  client.send("body");
  EXPECT_EQ(answer(client), "201 run 1");
  EXPECT_EQ(upstream.last().body, "body");
}

TEST_P(Fidelity, EarlyHintsArriveBeforeTheAnswerIsReady) {
  upstream.script([](Exchange& exchange) {
    exchange.reply({103, {{"Link", "</a.css>"}}});
    exchange.wait_at("answer");
    exchange.reply();
  });
  Socket client = start().begin(post());
  EXPECT_EQ(client.read_until("\r\n\r\n"), "HTTP/1.1 103 Scripted\r\nLink: </a.css>");
  upstream.open("answer");
  EXPECT_EQ(answer(client), "201 run 1");
}

TEST_P(Fidelity, TrailersStayTrailers) {
  upstream.always({200, {{"Trailer", "X-Sum"}}, "reply", {{"X-Sum", "2"}}});
  Request request = post("body").with("TE", "trailers");
  request.trailers = {{"X-Sum", "1"}};
  const Response response = start().send(request);
  EXPECT_EQ(upstream.last().body, "body");
  EXPECT_EQ(upstream.last().trailers, request.trailers);
  EXPECT_FALSE(upstream.last().headers.has("X-Sum"));
  EXPECT_EQ(response.body, "reply");
  EXPECT_EQ(response.trailers.get("X-Sum"), "2");
  EXPECT_FALSE(response.headers.has("X-Sum"));
}

TEST_P(Fidelity, AResponsesTrailersMayHaveNamesLikeCredentials) {
  const Headers trailers = {{"X-Tokens-Used", "12"}, {"X-Next-Page-Key", "b"}};
  upstream.always({200, {}, "reply", trailers});
  EXPECT_EQ(start().send(post()).trailers, trailers);
}

TEST_P(Fidelity, AStatusLineNeedsNoReason) {
  const Proxy& proxy = start();
  for (const std::string line : {"HTTP/1.1 200 ", "HTTP/1.1 200"}) {
    upstream.script([line](Exchange& exchange) { exchange.socket.send(line + "\r\nContent-Length: 0\r\n\r\n"); });
    EXPECT_EQ(ask(proxy, post()), "200") << line;
  }
}

TEST_P(Fidelity, AResponseThatIsFramedTwiceNeverReachesTheClientSo) {
  upstream.always({200, {{"Content-Length", "2"}, {"Transfer-Encoding", "chunked"}}, "chunks win"});
  const Response response = start().send(post());
  EXPECT_TRUE(gist(response) == "502 UPSTREAM_FAILED" || response.body == "chunks win") << response;
  EXPECT_FALSE(response.headers.has("Content-Length") && response.headers.has("Transfer-Encoding"));
}

TEST_P(Fidelity, ABlankLineAfterABodyIsIgnored) {
  Socket client = start({"--client-timeout", "300ms"}).connect();
  client.send(post().text() + "\r\n");
  EXPECT_EQ(answer(client), "201 run 1");
  EXPECT_TRUE(client.silent_for(600ms));
  EXPECT_EQ(gist(round_trip(client, post())), "201 run 2");
}

TEST_P(Fidelity, ARequestMayArriveAByteAtATime) {
  Socket client = start().connect();
  for (const char& byte : post("body").with("Transfer-Encoding", "chunked").text()) {
    client.send({&byte, 1});
    std::this_thread::sleep_for(1ms);
  }
  EXPECT_EQ(answer(client), "201 run 1");
  EXPECT_EQ(upstream.last().body, "body");
}

TEST_P(Fidelity, AnHttp10ClientGetsNeitherChunksNorInterimResponses) {
  upstream.script([](Exchange& exchange) {
    exchange.reply({103});
    exchange.reply({200, {{"Transfer-Encoding", "chunked"}}, "plain"});
  });
  Request request = post();
  request.version = "HTTP/1.0";
  Socket client = start().begin(request);
  const Response response = read_response(client);
  EXPECT_EQ(gist(response) + " " + response.body, "200 plain");
  EXPECT_FALSE(response.headers.has("Transfer-Encoding"));
  EXPECT_TRUE(response.interim.empty());
  EXPECT_TRUE(client.ends());
}

TEST_P(Fidelity, ACutStreamDoesNotLookWholeToAnHttp10Client) {
  upstream.script([](Exchange& exchange) {
    exchange.socket.send(stream_head + chunk("a part"));
    exchange.close();
  });
  Request request = post();
  request.version = "HTTP/1.0";
  const Response response = start().send(request);
  EXPECT_TRUE(!response.complete || response.status == 502) << response;
}

TEST_P(Fidelity, AResponseMayEndWithItsConnection) {
  upstream.script([](Exchange& exchange) {
    exchange.socket.send("HTTP/1.0 200 OK\r\n\r\n" + varied_bytes(200 * kibibyte));
    exchange.close();
  });
  const Response response = start().send(post());
  EXPECT_EQ(gist(response), "200");
  EXPECT_TRUE(response.body == varied_bytes(200 * kibibyte));
}

TEST_P(Fidelity, PipelinedRequestsAreAnsweredInOrder) {
  Socket client = start().connect();
  client.send(post().text() + get("/").text() + post().with("Transfer-Encoding", "chunked").text() +
              post().with("Connection", "close").text());
  for (int run = 1; run <= 4; ++run) EXPECT_EQ(answer(client), "201 run " + std::to_string(run));
  EXPECT_TRUE(client.ends());
}

TEST_P(Fidelity, AHalfClosedClientGetsItsAnswer) {
  Socket client = begin_held(start(), post());
  client.half_close();
  EXPECT_TRUE(client.silent_for(1300ms));
  upstream.release();
  EXPECT_EQ(answer(client), "201 run 1");
  EXPECT_TRUE(client.ends());
}

TEST_P(Fidelity, AnAnswerSentBeforeTheBodyWasReadReachesTheClient) {
  upstream.on_head([](Exchange& exchange) {
    exchange.reply({413, {{"Connection", "close"}}, "too large for the API"});
    exchange.close();
  });
  const Response response = start().send(post(std::string(24 * mebibyte, 'x')));
  EXPECT_EQ(gist(response) + " " + response.body, "413 too large for the API");
}

TEST_P(Fidelity, AConnectionThatWasAnsweredEarlyIsNotReused) {
  upstream.on_head([](Exchange& exchange) {
    if (exchange.request.method != "POST") return;
    exchange.reply({400});
    exchange.wait_at("a gate that stays shut");
  });
  const Proxy& proxy = start({"--threads", "1"});
  Socket client = proxy.connect();
  std::thread sender([&client, text = post(std::string(24 * mebibyte, 'x')).text()] { client.send(text); });
  EXPECT_EQ(answer(client), "400");
  client.shut_down();
  sender.join();
  EXPECT_EQ(ask(proxy, get("/")), "201 run 1");
}

TEST_P(Fidelity, AnEarlySuccessDoesNotCutTheUpload) {
  upstream.on_head([](Exchange& exchange) { exchange.reply({202, {{"Connection", "close"}}}); });
  upstream.script([](Exchange& exchange) { exchange.close(); });
  const std::string body = varied_bytes(24 * mebibyte);
  const Proxy& proxy = start();
  EXPECT_EQ(ask(proxy, post(body).with("Connection", "close")), "202");
  ASSERT_TRUE(upstream.wait_for_runs(1));
  EXPECT_TRUE(upstream.last().body == body);
}

TEST_P(Fidelity, AResetDuringTheUploadCutsAnAnswerThatEndsAtTheClose) {
  upstream.on_head([](Exchange& exchange) {
    exchange.socket.send("HTTP/1.1 200 OK\r\n\r\nhalf of it");
    exchange.socket.reset_on_close();
    exchange.close();
  });
  const Proxy& proxy = start();
  for (int i = 0; i < 5; ++i) {
    const Response response = proxy.send(post(std::string(24 * mebibyte, 'x')));
    EXPECT_FALSE(response.status == 200 && response.complete);
  }
}

using Http = Deployment;

TEST_F(Http, ABodyThatFollowsAHeadResponseIsNobodysAnswer) {
  upstream.script([](Exchange& exchange) {
    if (exchange.request.method != "HEAD") return exchange.reply();
    const std::string stray = Response{200, {}, "stray"}.text();
    exchange.socket.send("HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(stray.size()) + "\r\n\r\n");
    exchange.socket.read_some();
    exchange.socket.send(stray);
  });
  const Proxy& proxy = start({"--threads", "1"});
  Socket client = proxy.begin({"HEAD", "/"});
  EXPECT_EQ(read_response_head(client).status, 200);
  EXPECT_EQ(ask(proxy, keyed("k")), "201 run 2");
}

TEST_F(Http, AClientThatLeavesIsNoticedWhateverItSentLast) {
  upstream.script([](Exchange& exchange) {
    exchange.socket.read_some();
    exchange.close();
  });
  const Proxy& proxy = start();
  Socket client = proxy.connect();
  client.send(get("/").text() + "\r\n");
  ASSERT_TRUE(upstream.wait_for_runs(1));
  client.close();
  EXPECT_TRUE(wait_until([&] { return upstream.open_connections() == 0; }, 10s));
}

TEST_F(Http, AServerThatClosesAfterEachAnswerUnannouncedStrandsNoKey) {
  upstream.script([](Exchange& exchange) {
    // Corked, the answer and the close arrive together.
    const int on = 1;
    setsockopt(exchange.socket.descriptor(), IPPROTO_TCP, TCP_CORK, &on, sizeof on);
    exchange.reply();
    exchange.close();
  });
  const Proxy& proxy = start({"--threads", "1"});
  for (int round = 0; round < 20; ++round) {
    std::vector<Socket> clients(8);
    for (Socket& client : clients) client = proxy.connect();
    for (int i = 0; i < 8; ++i) clients[i].send(keyed(std::to_string(round * 8 + i)).text());
    for (Socket& client : clients) ASSERT_EQ(read_response(client).status, 201);
  }
}

TEST_F(Http, ResponsesWithoutABodyLeaveNoStallAndNoStrayBytes) {
  upstream.script([](Exchange& exchange) {
    const std::string& method = exchange.request.method;
    if (method == "POST") return exchange.reply({204});
    exchange.reply({method == "HEAD" ? 200 : 304, {{"Content-Length", "1234"}}});
  });
  Socket client = start().connect();
  EXPECT_EQ(round_trip(client, {"HEAD"}).header("Content-Length"), "1234");
  EXPECT_EQ(gist(round_trip(client, get("/"))), "304");
  EXPECT_EQ(gist(round_trip(client, keyed("k"))), "204");
  const Response replay = round_trip(client, keyed("k").with("Connection", "close"));
  EXPECT_EQ(gist(replay), "204 replayed");
  EXPECT_FALSE(replay.headers.has("Content-Length") || replay.headers.has("Transfer-Encoding")) << replay;
  EXPECT_TRUE(client.ends());
}

TEST_F(Http, AnyMethodAndFormOfTargetPasses) {
  const Proxy& proxy = start();
  const Headers lines = {{"OPTIONS", "*"}, {"PURGE", "/caf\xc3\xa9"}, {"QUERY", "/?"}, {"GET", "http://api.test/a"}};
  for (const auto& [method, target] : lines) {
    EXPECT_EQ(proxy.send({method, target}).status, 201) << method;
    EXPECT_EQ(Header(upstream.last().method, upstream.last().target), Header(method, target));
  }
}

TEST_F(Http, Http10MayLeaveOutHostAndKeepAlive) {
  Socket client = start().connect();
  client.send("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\nGET / HTTP/1.0\r\n\r\n");
  EXPECT_EQ(read_response(client).header("Connection"), "keep-alive");
  EXPECT_EQ(answer(client), "201 run 2");
  EXPECT_TRUE(client.ends());
  EXPECT_TRUE(upstream.last().version == "HTTP/1.0" || upstream.last().headers.has("Host"));
}

TEST_F(Http, FramingIsNoPartOfARequestsIdentity) {
  const Proxy& proxy = start();
  EXPECT_EQ(ask(proxy, keyed("k").with("Transfer-Encoding", "chunked")), "201 run 1");
  EXPECT_EQ(ask(proxy, keyed("k")), "201 run 1 replayed");
}

TEST_F(Http, AnUpstreamMayRefuseAnExpectation) {
  upstream.on_head([](Exchange& exchange) {
    exchange.reply({401});
    exchange.close();
  });
  const Response response = start().send({"PUT", "/", {{"Expect", "100-continue"}, {"Content-Length", "1000"}}});
  EXPECT_EQ(gist(response), "401");
  EXPECT_TRUE(response.interim.empty());
}

TEST_F(Http, AnH2cOfferIsIgnored) {
  const Proxy& proxy = start();
  const Request offer = keyed("k")
                            .with("Connection", "Upgrade, HTTP2-Settings")
                            .with("Upgrade", "h2c")
                            .with("HTTP2-Settings", "AAEAAEAA");
  EXPECT_EQ(ask(proxy, offer), "201 run 1");
  EXPECT_EQ(ask(proxy, offer), "201 run 1 replayed");
  EXPECT_EQ(ask(proxy, {"GET", "/", offer.headers}), "201 run 2");
  for (const Request& seen : upstream.requests()) {
    EXPECT_FALSE(seen.headers.has("Upgrade") || seen.headers.has("HTTP2-Settings")) << seen.text();
  }
}

TEST_F(Http, AmbiguousOrBrokenRequestsGet400AndAClose) {
  const Proxy& proxy = start();
  const std::string post = "POST / HTTP/1.1\r\nHost: a\r\n";
  const Arguments heads = {post + "Content-Length: 5\r\nTransfer-Encoding: chunked",
                           post + "Transfer-Encoding: chunked\r\nContent-Length: 5",
                           post + "Content-Length: 5\r\nContent-Length: 6",
                           post + "Content-Length: 5, 6",
                           post + "Content-Length: +5",
                           post + "Content-Length : 5",
                           post + "Transfer-Encoding: chunked, gzip",
                           post + "Transfer-Encoding: gzip\r\nContent-Length: 5",
                           post + "Transfer-Encoding: chunked\r\nIdempotency-Key: k\r\n\r\nzz",
                           post + "X-Split: a\rb",
                           post + "Host: b",
                           "POST / HTTP/1.0\r\nTransfer-Encoding: chunked",
                           "GET / HTTP/1.1",
                           "not HTTP at all"};
  for (const std::string& head : heads) {
    Socket client = proxy.connect();
    client.send(head + "\r\n\r\n0\r\n\r\n" + get("/next").text());
    ASSERT_EQ(answer(client), "400 BAD_REQUEST") << head;
    EXPECT_TRUE(client.ends()) << head;
  }
  EXPECT_EQ(upstream.runs(), 0);
}

TEST_F(Http, TheBodyOfARefusedRequestIsNotTakenForARequest) {
  Socket client = start().begin(keyed("a b", get("/inner").text()));
  client.half_close();
  EXPECT_EQ(answer(client), "400 IDEMPOTENCY_KEY_INVALID");
  EXPECT_TRUE(client.ends());
  EXPECT_EQ(upstream.runs(), 0);
}

}  // namespace
}  // namespace idemproxy::test
