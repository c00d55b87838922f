#include <filesystem>

#include "commands/scene.hpp"

namespace idemproxy::test {
namespace {

using Records = Scene;

/// A line of `records list --json` with a verdict added.
std::string judged(const std::string& line, const std::string& verdict) {
  return line.substr(0, line.size() - 1) + R"(,"verdict":")" + verdict + "\"}";
}

TEST_F(Records, NeverCreateAStoreAtAMistypedPath) {
  const Finished listed = run_idemproxy({"records", "list", "--store", store});
  EXPECT_EQ(listed.status, 1);
  EXPECT_THAT(listed.err, HasSubstr("there is no store at " + folder.file("records.db")));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(Records, AreListedAndShownAsTheApiDoes) {
  start("admin_token: s3cret");
  const Attempt lost = lose("k", "/lost/\xc2\x9b");
  const std::string json = api("GET", "/v1/records/" + lost.reference).body;
  EXPECT_EQ(command({"records", "list", "--state", "unknown", "--json"}).out, json);
  EXPECT_EQ(command({"records", "show", lost.reference, "--json"}).out, json);
  for (const Finished& table : {command({"records", "list"}), command({"records", "show", lost.reference})}) {
    EXPECT_THAT(table.out,
                AllOf(HasSubstr(lost.attempt), HasSubstr("upstream_failed"), HasSubstr(R"(/lost/\xC2\x9B)")));
  }
  EXPECT_EQ(command({"records", "list", "--until", "1h"}).out, "");
  EXPECT_EQ(command({"records", "list", "--since", "yesterday"}).status, 2);
  EXPECT_EQ(command({"records", "show", "k"}).status, 2);
  EXPECT_EQ(command({"records", "show", lost.reference, "--namespace", "other"}).status, 1);
}

TEST_F(Records, ThatCannotBeReadAreNeverPassedOverInSilence) {
  start("encryption_keys: AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=");
  const Attempt lost = lose("k");
  const Arguments without_key = {"records", "list", "--json", "--store", store};
  EXPECT_EQ(run_idemproxy(without_key).out, R"({"reference":")" + lost.reference + R"(","state":"unreadable"})" + "\n");
  EXPECT_THAT(run_idemproxy(without_key + Arguments{"--state", "unknown"}).err,
              HasSubstr("1 record could not be read"));
}

TEST_F(Records, AreResolvedAndForgottenOneByOne) {
  start();
  const Attempt lost = lose("k");
  const Arguments resolve = {"records", "resolve", lost.reference, "--verdict", "executed"};
  EXPECT_EQ(command(resolve).status, 2);
  EXPECT_EQ(command(resolve + Arguments{"--attempt", std::string(32, '0')}).status, 1);
  EXPECT_EQ(command({"records", "forget", lost.reference}).status, 1);

  const Arguments answer = {"--attempt",     lost.attempt, "--response", R"({"status":201,"body":"paid"})",
                            "--external-id", "ch_1"};
  EXPECT_EQ(command(resolve + answer).status, 0);
  EXPECT_EQ(proxy->send(lost.request).body, "paid");
  EXPECT_THAT(command({"records", "show", lost.reference}).out, HasSubstr("ch_1"));
  EXPECT_EQ(command({"records", "forget", lost.reference}).status, 0);
  EXPECT_EQ(command({"records", "show", lost.reference}).status, 1);
}

TEST_F(Records, AreResolvedInBulkFromAnEditedList) {
  start();
  for (const char* key : {"a", "b", "c", "d"}) lose(key);
  const auto line_of = [&](const char* key) {
    return lines_of(command({"records", "list", "--json", "--key", key}).out).at(0);
  };
  const std::string on_two_lines = judged(line_of("b"), "not_executed").insert(1, "\r\n  ");
  const std::string file =
      folder.write("verdicts", "\xEF\xBB\xBF" + judged(line_of("a"), "executed") + "\r\n\r\n" + on_two_lines + "\r\n" +
                                   judged(line_of("c"), "pending") + "\r\n" + line_of("d"));
  const Finished dry = command({"records", "resolve", "--from", file, "--dry-run"});
  EXPECT_EQ(dry.status, 0);
  EXPECT_THAT(dry.err, HasSubstr("2 of 2 verdicts would be applied; 2 lines skipped"));
  EXPECT_EQ(lines_of(command({"records", "list", "--json"}).out).size(), 4U);

  EXPECT_EQ(command({"records", "resolve", "--from", file}).status, 0);
  EXPECT_EQ(proxy->send(keyed("a").to("/lost/1")).json("code"), "IDEMPOTENCY_RESPONSE_NOT_STORED");
  EXPECT_EQ(proxy->send(keyed("b").to("/lost/1")).json("code"), "UPSTREAM_FAILED");
  EXPECT_EQ(proxy->send(keyed("c").to("/lost/1")).json("code"), "IDEMPOTENCY_OUTCOME_UNKNOWN");

  // The verdict on b's first attempt must not free its second.
  const Finished again = command({"records", "resolve", "--from", file, "--json"});
  EXPECT_EQ(again.status, 1);
  EXPECT_THAT(again.out, AllOf(HasSubstr(R"("result":"wrong_state")"), HasSubstr(R"("result":"wrong_attempt")")));
}

TEST_F(Records, StayAsTheyAreIfAnyLineIsBad) {
  start();
  lose("k");
  const std::string line = lines_of(command({"records", "list", "--json"}).out).at(0);
  const std::string input = judged(line, "not_executed") + "\n{oops\n" + judged(line, "executed") + "\n\n" +
                            judged(line, "done") + "\n[]\n" + R"({"verdict":"executed"})" + "\n";
  const Finished refused = command({"records", "resolve", "--from", "-"}, {.input = input});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(lines_of(refused.err),
              testing::ElementsAre(HasSubstr("-:2: it is not valid JSON"), HasSubstr("-:3: line 1 has another verdict"),
                                   HasSubstr("-:5: \"verdict\" must be"), HasSubstr("-:6: it must be one JSON object"),
                                   HasSubstr("-:7: it needs both"), HasSubstr("nothing was changed")));
  EXPECT_EQ(command({"records", "resolve", "--from", folder.file("none")}).status, 2);
  EXPECT_EQ(command({"records", "list", "--json"}).out, line + "\n");
}

TEST_F(Records, TakeNoVerdictWithAMisspeltMember) {
  start();
  const Attempt lost = lose("k");
  const std::string line = lines_of(command({"records", "list", "--json"}).out).at(0);
  const std::string input = judged(line, "executed").insert(1, R"("respnse":{"status":201},)") + "\n" +
                            std::string(line).insert(1, R"("verdit":"executed",)");
  const Finished from_file = command({"records", "resolve", "--from", "-"}, {.input = input});
  EXPECT_EQ(from_file.status, 2);
  EXPECT_THAT(from_file.err, AllOf(HasSubstr(R"(-:1: a verdict has no member "respnse")"), HasSubstr("verdit")));
  const Finished from_flags = command({"records", "resolve", lost.reference, "--attempt", lost.attempt, "--verdict",
                                       "executed", "--response", R"({"status":201,"bdy":"paid"})"});
  EXPECT_THAT(from_flags.err, HasSubstr(R"(a response has no member "bdy")"));
  EXPECT_EQ(command({"records", "list", "--json"}).out, line + "\n");
}

TEST_F(Records, ThatAreMissingPointToObserveMode) {
  start();
  EXPECT_THAT(command({"records", "show", std::string(32, '0')}).err, HasSubstr("mode: observe"));
}

TEST_F(Records, BeyondOnePageAreAllListedAndResolved) {
  constexpr std::size_t batch = 35;
  constexpr std::size_t total = 30 * batch;
  start("access_log: off");
  upstream.always({.status = 504});
  for (std::size_t sent = 0; sent < total;) {
    std::vector<Socket> clients(batch);
    for (Socket& client : clients) client = proxy->begin(keyed(std::to_string(sent++)));
    for (Socket& client : clients) ASSERT_EQ(read_response(client).status, 504);
  }
  EXPECT_EQ(lines_of(command({"records", "list", "--limit", "1001", "--json"}).out).size(), 1001U);
  std::string verdicts;
  for (const std::string& line : lines_of(command({"records", "list", "--json"}).out))
    verdicts += judged(line, "executed") + "\n";
  const Finished resolved = command({"records", "resolve", "--from", "-"}, {.input = verdicts});
  EXPECT_EQ(resolved.status, 0) << resolved.err;
  EXPECT_EQ(occurrences(resolved.out, "applied"), total);
  EXPECT_EQ(command({"records", "list"}).out, "");
}

}  // namespace
}  // namespace idemproxy::test
