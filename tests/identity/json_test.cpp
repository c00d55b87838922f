#include <gmock/gmock.h>

#include "identity/requests.hpp"

namespace idemproxy::testing {
namespace {

TEST(Json, OrderSpaceAndByteOrderMarkMakeNoDifference) {
  expect_bodies(json_media, {{R"({"a":1,"b":{"c":[],"d":null}})", " {\r\n\t\"b\" : {\"d\":null, \"c\":[ ]}, \"a\":1}\n",
                              "\xEF\xBB\xBF{\"a\":1,\"b\":{\"d\":null,\"c\":[]}}"},
                             {R"({"a":1,"b":{"c":[]}})"},
                             {R"({"a":1,"b":{"c":{},"d":null}})"},
                             {R"({"a":"1","b":{"c":[],"d":null}})"}});
}

TEST(Json, StructureCounts) {
  expect_bodies(json_media, {{"[1,2]"},
                             {"[2,1]"},
                             {"[12]"},
                             {"[[1],2]"},
                             {"[[1,2]]"},
                             {R"(["a","b"])"},
                             {R"(["ab"])"},
                             {R"({"a":"b"})"},
                             {R"({"ab":""})"},
                             {"true"},
                             {"false"},
                             {"null"},
                             {R"("t")"},
                             {R"("")"},
                             {""}});
}

TEST(Json, NumbersAreExactDecimals) {
  expect_bodies(json_media, {{"1", "1.0", "10e-1", "0.1E+1", "1e-0", "1e00000000000000000000000"},
                             {"-1"},
                             {"1.000000000000000005"},
                             {"100", "1e2", "100.00", "0.001e5"},
                             {"0.01", "1e-2"},
                             {"101"},
                             {"0", "0.0", "0e7"},
                             {"-0", "-0.0"},
                             {"1e-999"},
                             {"1e999", "1" + repeated("0", 999)},
                             {"9007199254740992"},
                             {"9007199254740993"},
                             {"333333333.33333329"},
                             {"333333333.3333333"},
                             {repeated("7", 3000), "0." + repeated("7", 3000) + "e3000"},
                             {repeated("7", 2999) + "8"}});
}

TEST(Json, EscapesMakeNoDifferenceButNormalFormsDo) {
  expect_bodies(json_media, {{"\"\xC3\xA9\"", R"("\u00e9")", R"("\u00E9")"},
                             {R"("e\u0301")"},
                             {"\"\xF0\x9F\x98\x80\xE2\x82\xAC\"", R"("\ud83d\ude00\u20ac")"},
                             {R"("\"\\\/\b\f\n\r\t")", R"("\u0022\u005c/\u0008\u000c\u000a\u000d\u0009")"},
                             {R"("a\u0000b")"},
                             {R"("a\u0000c")"},
                             {R"({"\u0062":1,"a":2})", R"({"a":2,"b":1})"}});
}

TEST(Json, TextsMatchAtEachSizeWhereTheEncodingChanges) {
  for (const std::size_t size : {15U, 16U, 17U, 127U, 128U, 1024U, 1025U, 8192U, 8193U, 8209U, 20'000U}) {
    SCOPED_TRACE(size);
    const std::string plain = repeated("a", size);
    const std::string escaped = repeated("\\u0061", size);
    expect_bodies(json_media, {{concat("{\"", plain, "\":\"", plain, "\",\"z\":1}"),
                                concat("{\"z\":1,\"", escaped, "\":\"", escaped, "\"}")},
                               {concat("{\"", plain, "\":\"", plain.substr(1), "b\",\"z\":1}")},
                               {concat("{\"", plain.substr(1), "b\":\"", plain, "\",\"z\":1}")}});
    EXPECT_TRUE(compared_as_bytes(json_media, concat("{\"", plain, "\":1,\"", escaped, "\":1}")));
  }
}

TEST(Json, WhatParsersDisagreeOnIsComparedAsBytes) {
  for (const std::string_view body :
       {R"({"a":1,"a":1})", R"({"a":1,"b":2,"\u0061":3})", R"([{"x":{"a":1,"a":2}}])", R"("\ud800")",
        R"("\udc00\ud800")", R"("\ud800\u0041")", "\"\xC0\xAF\"", "\"\xE0\x80\xAF\"", "\"\xED\xA0\x80\"",
        "\"\xF4\x90\x80\x80\"", "\"\xE2\x82\"", "\"\x80\"", "1e1000000000000000000"}) {
    EXPECT_TRUE(compared_as_bytes(json_media, body)) << body;
  }
}

TEST(Json, InvalidTextIsComparedAsBytes) {
  for (const std::string_view body :
       {"",      " ",     "01",  "1.",   ".5",       "+1",      "-",           "1e",       "1e+",
        "NaN",   "truth", "nul", "[1,]", "[1 2]",    "[1}",     "{,}",         R"({"a"})", R"({"a":1,})",
        "{a:1}", "1 1",   "{}x", "[]\f", "\"a\nb\"", R"("\x")", R"("\u12g4")", "'a'",      " \xEF\xBB\xBF{}"}) {
    EXPECT_TRUE(compared_as_bytes(json_media, body)) << body;
  }
  EXPECT_TRUE(compared_as_bytes(json_media, std::string_view("{}\0", 3)));
}

TEST(Json, EachTruncationIsComparedAsBytes) {
  const std::string whole = "{\"a long enough name\":[-1.5e3,true,\"\\ud83d\\ude00\xF0\x9F\x98\x80\\n\"]}";
  EXPECT_FALSE(compared_as_bytes(json_media, whole));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(compared_as_bytes(json_media, whole.substr(0, size))) << size;
  }
}

TEST(Json, NestingIsUnderstoodTo512) {
  const auto nested = [](std::size_t depth) { return repeated("[", depth - 1) + "{}" + repeated("]", depth - 1); };
  EXPECT_FALSE(compared_as_bytes(json_media, nested(512)));
  EXPECT_TRUE(compared_as_bytes(json_media, nested(513)));
  EXPECT_TRUE(compared_as_bytes(json_media, repeated("{\"a\":", 100'000)));
}

TEST(Json, EachLevelOfADeepObjectCounts) {
  const auto deep = [](std::string_view core) {
    return concat(repeated(R"({"next":)", 500), core, repeated(R"(,"id":1})", 500));
  };
  expect_bodies(json_media,
                {{deep("1"), concat(repeated(R"({"id":1,"next":)", 500), "1", repeated("}", 500))}, {deep("2")}});
}

TEST(Json, EachElementOfALongArrayCounts) {
  const std::string many = repeated("123,", 10'000);
  expect_bodies(json_media, {{concat("[1,", many, "2]"), concat("[1.0,", repeated("12.3e1, ", 10'000), "2]")},
                             {concat("[3,", many, "2]")},
                             {concat("[1,", many, "3]")}});
}

// Past 8 MiB, values are dropped and read again once the names are sorted.
TEST(Json, AHugeObjectMatchesInAnyOrder) {
  constexpr int count = 11'000;
  const auto huge = [filler = repeated("x", 900)](bool reversed, int odd_one) {
    std::string text;
    for (int i = 0; i < count; ++i) {
      const int id = reversed ? count - 1 - i : i;
      append(text, i == 0 ? "{" : ",", "\"member_", std::to_string(id), R"(":{"v":")", filler, R"(","n":)",
             id == odd_one ? "1}" : "0}");
    }
    return text + "}";
  };
  expect_bodies(json_media, {{huge(false, 0), huge(true, 0)}, {huge(false, count - 1)}, {huge(false, count - 2)}});
}

TEST(Json, IgnoredValuesMayDifferOrBeAbsent) {
  expect_bodies(json_media,
                {{R"({"meta":{"at":1},"items":[{"id":1,"trace":"a"},{"id":2}]})",
                  R"({"meta":{},"items":[{"id":1},{"trace":[{}],"id":2}]})"},
                 {R"({"meta":{},"items":[{"id":1},{"id":3}]})"},
                 {R"({"meta":{},"items":[{"id":1},{"id":2}],"at":1})"},
                 {R"({"items":[{"id":1},{"id":2}]})"},
                 {R"({"a/b~":1})", "{}"}},
                {.ignore = {"/meta/at", "/items/*/trace", "/a~1b~0"}});
}

TEST(Json, AnIgnoredElementKeepsItsPlace) {
  expect_bodies(json_media, {{"[1,2,3]", "[1,[9],3]"}, {"[1,3]"}, {"[1]"}, {R"({"1":1})", "{}"}}, {.ignore = {"/1"}});
}

TEST(Json, NamedStepsAndWildcardsApplyTogether) {
  expect_bodies(json_media,
                {{R"({"a":{"x":1,"y":1},"b":{"x":1,"y":1}})", R"({"a":{},"b":{"y":1}})"}, {R"({"a":{},"b":{}})"}},
                {.ignore = {"/*/x", "/a/y"}});
}

TEST(Json, ARuleHidesNoFault) {
  expect_bodies(
      json_media,
      {{R"({"at":1,"at":2})"}, {R"({"at":1,"at":3})"}, {R"({"at":tru})"}, {R"({"n":1,"n":2})"}, {R"({"n":2})"}, {"{}"}},
      {.ignore = {"/at"}, .defaults = {{"/n", "1"}}});
}

TEST(Json, ADefaultEqualsAbsence) {
  expect_bodies(json_media,
                {{R"({"n":1})", R"({"currency":"\u0055SD","n":1})", R"({"n":1,"tax":{"b":2.0,"a":1,"at":5}})"},
                 {R"({"n":1,"currency":"EUR"})"},
                 {R"({"n":1,"currency":null})"},
                 {R"({"n":1,"tax":{"a":1}})"}},
                {.ignore = {"/tax/at"}, .defaults = {{"/currency", R"("USD")"}, {"/tax", R"({"a":1,"b":2})"}}});
}

TEST(Json, AMemberHasOneDefault) {
  expect_bodies(json_media, {{"{}", R"({"a":1})", R"({"b":0})"}, {R"({"a":0})"}},
                {.defaults = {{"/*", "0"}, {"/a", "1"}}});
}

TEST(Json, ABadRuleNamesItsFault) {
  const auto expect_refused = [](const identity::FingerprintRule& rule, const char* cause) {
    EXPECT_THAT([&] { return identity::Fingerprinter(rule); },
                ::testing::ThrowsMessage<std::invalid_argument>(::testing::HasSubstr(cause)));
  };
  expect_refused({.ignore = {"/a~2"}}, "/a~2");
  expect_refused({.ignore = {"/a~"}}, "/a~");
  expect_refused({.ignore = {""}}, "empty");
  expect_refused({.defaults = {{"/a", "USD"}}}, "USD is not valid JSON");
  expect_refused({.defaults = {{"field", "[1]"}}}, "field must be a string");
}

}  // namespace
}  // namespace idemproxy::testing
