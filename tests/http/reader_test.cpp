#include <gtest/gtest.h>

#include <random>

#include "http/parse.hpp"
#include "idemproxy/http/format.hpp"

namespace idemproxy::http {
namespace {

std::string request(std::string_view text) { return transcript(Reader::Side::requests, {text}); }
std::string response(std::string_view text) { return transcript(Reader::Side::responses, {text}); }

TEST(Reader, KeepsOrderCaseAndRepeats) {
  EXPECT_EQ(request("POST /a?b HTTP/1.1\r\nhOsT: x\r\nA:  1 \r\na: 2\r\nContent-Length: 2\r\n\r\nhi"),
            "POST /a?b[hOsT=x][A=1][a=2][Content-Length=2]{hi}");
}

TEST(Reader, KeepsTrailersApartFromHeaders) {
  EXPECT_EQ(request("POST / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n1;e=1\r\na\r\n0\r\nAuthorization: "
                    "b\r\n\r\n"),
            "POST /[Host=x][Transfer-Encoding=chunked]{a}(Authorization=b)");
}

TEST(Reader, RefusesHeadsThatServersReadInDifferentWays) {
  for (const std::string_view fields :
       {"Content-Length: 1\r\nTransfer-Encoding: chunked", "Transfer-Encoding: chunked\r\nContent-Length: 1",
        "Content-Length: 1\r\nContent-Length: 2", "Content-Length: +1", "Content-Length: 1, 2",
        "Content-Length: 99999999999999999999", "Transfer-Encoding: chunked, gzip", "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: gzip\r\nContent-Length: 1", "Transfer-Encoding : chunked", "Host: y", "A: 1\r\n folded",
        "A: 1\nB: 2", "A: 1\rB: 2", ": nameless"}) {
    EXPECT_EQ(request(concat("POST / HTTP/1.1\r\nHost: x\r\n", fields, "\r\n\r\n")), "<malformed>") << fields;
  }
  for (const std::string_view head :
       {"POST / HTTP/1.0\r\nTransfer-Encoding: chunked", "GET / HTTP/1.1", "GET /#a HTTP/1.0", "GET a HTTP/1.0",
        "CONNECT a:1 HTTP/1.0", "PRI * HTTP/2.0", "GET / HTTP/1.0\r\nHost: a/b", "\x16\x03\x01"}) {
    EXPECT_EQ(request(concat(head, "\r\n\r\n")), "<malformed>") << head;
  }
}

TEST(Reader, TakesAHeadOfExactlyTheLimit) {
  const std::string start = "GET / HTTP/1.0\r\nA: ";
  const std::string value(max_head_size - start.size() - 4, 'a');
  EXPECT_EQ(request(start + value + "\r\n\r\n"), "GET /[A=" + value + "]{}");
  EXPECT_EQ(request(start + value + "a\r\n\r\n"), "<too large>");
}

TEST(Reader, BoundsTrailersAndChunkExtensions) {
  const std::string start = "POST / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n";
  const std::string filler(max_head_size, 'a');
  EXPECT_TRUE(request(start + "1;" + filler + "\r\na\r\n0\r\n\r\n").ends_with("{<too large>"));
  EXPECT_TRUE(request(start + "0\r\nA: " + filler + "\r\n\r\n").ends_with("{<too large>"));
}

TEST(Reader, KnowsWhichResponsesHaveNoBody) {
  EXPECT_EQ(
      response("HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\nHTTP/1.1 204 None\r\n\r\n"),
      "103{}304[Content-Length=5]{}204{}");
  EXPECT_EQ(transcript(Reader::Side::responses, {"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"}, true),
            "200[Content-Length=5]{}");
}

TEST(Reader, TellsACutBodyFromOneThatEndsAtTheClose) {
  EXPECT_EQ(response("HTTP/1.0 200 OK\r\n\r\nab"), "200{ab}");
  EXPECT_EQ(response("HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nab"), "200[Content-Length=3]{ab<malformed>");
  EXPECT_TRUE(
      response("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n").ends_with("ab<malformed>"));
}

TEST(Reader, MendsASloppyResponsesHead) {
  for (const char* head : {"HTTP/1.1 204 None\r\nA: 1\r\n 2\r\n\r\n", "HTTP/1.1 204 None\nA: 1\n\t2\n\n",
                           "HTTP/1.1 204 \r\nA : 1 2\r\n\r\n", "HTTP/1.1 204\r\nA: 1 2\r\n\n"}) {
    EXPECT_EQ(response(head), "204[A=1 2]{}") << head;
  }
  EXPECT_EQ(response("HTTP/1.1 200 OK\r\nContent-Length : 1\r\nContent-Length: 2\r\n\r\n"), "<malformed>");
}

/// Valid messages, and what a reader must make of them.
class Messages {
 public:
  Messages(unsigned seed, Reader::Side side) : random_(seed) {
    for (std::size_t count = 1 + below(3); count > 0; --count) add_message(side);
  }

  std::vector<std::string_view> split() {
    const std::size_t longest = std::array<std::size_t, 4>{1, 3, 20, 400}[below(4)];
    std::vector<std::string_view> parts;
    for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(parts.back().size())) {
      parts.push_back(rest.substr(0, 1 + below(longest)));
    }
    return parts;
  }

  std::string text;
  std::string expected;

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::string draw(std::string_view alphabet, std::size_t least, std::size_t most) {
    std::string drawn(least + below(most - least + 1), ' ');
    for (char& c : drawn) c = alphabet[below(alphabet.size())];
    return drawn;
  }

  void add_field(std::string_view name, std::string_view value, std::string_view brackets = "[]") {
    append(text, name, ':', draw(" \t", 0, 2), value, draw(" \t", 0, 1), "\r\n");
    append(expected, brackets[0], name, '=', value, brackets[1]);
  }

  void add_message(Reader::Side side) {
    const std::string target = "/" + draw("ab/%?=", 0, 20);
    text += side == Reader::Side::requests ? concat(below(4) == 0 ? "\r\n" : "", "POST ", target, " HTTP/1.1\r\n")
                                           : "HTTP/1.1 200 OK\r\n";
    expected += side == Reader::Side::requests ? "POST " + target : "200";
    add_field("Host", "example");
    for (std::size_t count = below(4); count > 0; --count) add_field(draw("Xy-1", 1, 8), draw("a:;\"\xC3", 0, 30));
    constexpr std::string_view body_bytes = "ab0\r\n";
    if (below(2) == 0) {
      const std::string body = draw(body_bytes, 0, 60);
      add_field("Content-Length", std::to_string(body.size()));
      append(text, "\r\n", body);
      return append(expected, '{', body, '}');
    }
    add_field("Transfer-Encoding", "chunked");
    text += "\r\n";
    expected += '{';
    for (std::size_t count = below(4); count > 0; --count) {
      const std::string chunk = draw(body_bytes, 1, 40);
      append_chunk_header(text, chunk.size());
      if (below(3) == 0) text.insert(text.size() - 2, ";name=\"value\"");
      append(text, chunk, "\r\n");
      expected += chunk;
    }
    append(text, draw("0", 1, 3), below(4) == 0 ? ";last" : "", "\r\n");
    expected += '}';
    for (std::size_t count = below(3); count > 0; --count) add_field(draw("Tz", 1, 5), draw("v1", 0, 9), "()");
    text += "\r\n";
  }

  std::mt19937 random_;
};

TEST(Reader, ReadsTheSameWhereverTheInputIsSplit) {
  for (unsigned seed = 0; seed < 4000; ++seed) {
    const Reader::Side side = seed % 2 == 0 ? Reader::Side::requests : Reader::Side::responses;
    Messages messages(seed, side);
    ASSERT_EQ(transcript(side, messages.split()), messages.expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace idemproxy::http
