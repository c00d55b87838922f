#include "idemproxy/identity/key.hpp"

#include "identity/requests.hpp"

namespace idemproxy::testing {
namespace {

using identity::KeySource;

constexpr std::string_view no_key = "(absent)";
constexpr std::string_view bad_key = "(invalid)";

std::string key_found(const identity::Request& request, const KeySource& source, Dialect dialect = Dialect::standard) {
  const identity::FoundKey found = find_key(request, source, dialect);
  EXPECT_EQ(found.fault.empty(), found.status != identity::FoundKey::Status::invalid);
  if (found.status == identity::FoundKey::Status::valid) return found.key;
  return std::string(found.status == identity::FoundKey::Status::absent ? no_key : bad_key);
}

std::string header_key(const std::vector<std::string_view>& values, Dialect dialect = Dialect::standard) {
  std::vector<Field> fields = {{"Other", "x"}};
  for (const std::string_view value : values) fields.push_back({"idempotency-KEY", value});
  return key_found({"POST", "/", fields, ""}, {}, dialect);
}

std::string json_key(std::string_view body, const std::string& pointer = "/id") {
  return key_found({"POST", "/", {}, body}, {KeySource::Place::json, pointer});
}

std::string form_key(std::string_view body, std::string_view type = form_media) {
  const std::vector<Field> fields = {{"Content-Type", type}};
  return key_found({"POST", "/", fields, body}, {KeySource::Place::form, "a[key]"});
}

TEST(Key, IsShortPrintableAscii) {
  EXPECT_EQ(header_key({}), no_key);
  EXPECT_EQ(header_key({"aB-1~!"}), "aB-1~!");
  const std::string longest(255, 'k');
  EXPECT_EQ(header_key({longest}), longest);
  EXPECT_EQ(header_key({concat('"', longest, '"')}), longest);
  EXPECT_EQ(header_key({longest + "k"}), bad_key);
  for (const Dialect dialect : {Dialect::standard, Dialect::ietf, Dialect::stripe}) {
    for (const std::string_view value : {"", "\"\"", "a\tb", "\"a\tb\"", "a\x7F", "\"\xC3\xBC\""}) {
      EXPECT_EQ(header_key({value}, dialect), bad_key) << value;
    }
  }
}

TEST(Key, TwoHeadersMustAgree) {
  EXPECT_EQ(header_key({"abc", "\"abc\""}), "abc");
  EXPECT_EQ(header_key({"abc", "ABC"}), bad_key);
  EXPECT_EQ(header_key({"", "abc"}), bad_key);
  EXPECT_EQ(header_key({"abc", "x", "abc"}), bad_key);
}

TEST(Key, DialectsDifferOnSpacesAndQuotes) {
  const std::vector<std::array<std::string_view, 4>> rows = {
      // Sent, and what it is by default, under ietf and under stripe.
      {R"("a\"b\\")", R"(a"b\)", R"(a"b\)", R"(a"b\)"},
      {"a b", bad_key, bad_key, "a b"},
      {R"("a b")", bad_key, "a b", "a b"},
      {R"(" ")", bad_key, " ", " "},
      {R"("abc)", R"("abc)", bad_key, R"("abc)"},
      {R"(abc")", R"(abc")", bad_key, R"(abc")"},
      {R"("a\,")", R"("a\,")", bad_key, R"("a\,")"},
      {R"("a\")", R"("a\")", bad_key, R"("a\")"},
      {R"("a"b")", R"("a"b")", bad_key, R"("a"b")"},
      {"'abc'", "'abc'", bad_key, "'abc'"}};
  for (const auto& [sent, standard, ietf, stripe] : rows) {
    EXPECT_EQ(header_key({sent}, Dialect::standard), standard) << sent;
    EXPECT_EQ(header_key({sent}, Dialect::ietf), ietf) << sent;
    EXPECT_EQ(header_key({sent}, Dialect::stripe), stripe) << sent;
  }
}

TEST(Key, InJsonIsAStringOrAnInteger) {
  EXPECT_EQ(json_key("\xEF\xBB\xBF{\"x\":{\"id\":\"}\\\"\"}, \"\\u0069d\" : \"evt\\u005f1\"}"), "evt_1");
  EXPECT_EQ(json_key(R"({"id":12345678901234567890123})"), "12345678901234567890123");
  EXPECT_EQ(json_key(R"({"a/b":[{"id":1},{"id":-2}]})", "/a~1b/1/id"), "-2");
  for (const std::string_view value : {"1.5", "1e2", "true", "[]", "{}", "\"\"", "\"a b\"", R"("\ud800")"}) {
    EXPECT_EQ(json_key(concat("{\"id\":", value, "}")), bad_key) << value;
  }
  for (const std::string_view body :
       {"", "{}", "[]", "7", R"({"id":null})", R"({"ID":1})", R"({"a":1,})", "id=1", "<id>1</id>"}) {
    EXPECT_EQ(json_key(body), no_key) << body;
  }
}

TEST(Key, InJsonMustNotBeAmbiguous) {
  EXPECT_EQ(json_key(R"({"id":"a","id":"a","x":1,"x":2})"), "a");
  EXPECT_EQ(json_key(R"({"id":"a","\u0069d":"b"})"), bad_key);
  EXPECT_EQ(json_key(R"({"id":"a","id":null})"), bad_key);
  EXPECT_EQ(json_key(R"({"d":{},"d":{"id":"a"}})", "/d/id"), bad_key);
}

TEST(Key, IsFoundInWhatALenientUpstreamWouldTake) {
  EXPECT_EQ(json_key(concat(R"({"x":NaN,"\ud800":"\ud800","deep":)", repeated("[", 9999), repeated("]", 9999),
                            R"(,"id":"a"})")),
            "a");
  EXPECT_EQ(form_key(concat("\xEF\xBB\xBF", "a[key]=k")), "k");
  EXPECT_EQ(form_key("note=100% {sure}&&a[key]=k\r\n"), "k");
}

TEST(Key, InJsonOutlivesALaterFault) {
  for (const std::string_view end :
       {"", ",}", "}}", "}\n{\"x\":1}", "} // done", R"(,"x":{"id":"b"},})", R"(,"x":"cut)"}) {
    EXPECT_EQ(json_key(concat(R"({"id":"a")", end)), "a") << end;
  }
  EXPECT_EQ(json_key(concat(R"({"id":"a"})", '\0')), "a");
  EXPECT_EQ(json_key(R"({"d":[{"id":7,}]})", "/d/0/id"), "7");
}

TEST(Key, InMalformedJsonIsInvalidWhereItIsInDoubt) {
  for (const std::string_view body : {R"({"id":"a"} {"id":"b"})", R"({} {"id":"b"})", R"({"id":"a",,"\u0069d":"b"})",
                                      R"({"id":"a","id":)", R"({"x":1,,"id":"a"})", R"({"x":[1,"id":"a"})", "{id:'a'}",
                                      R"(/**/{"id":"a"})", R"({"id":"a)", R"({"id":12)"}) {
    EXPECT_EQ(json_key(body), bad_key) << body;
  }
}

TEST(Key, InUtf16OrUtf32IsInvalid) {
  const auto widened = [](std::size_t before, std::size_t after) {
    std::string wide;
    for (const char c : std::string_view(R"( {"id":"a"})"))
      append(wide, std::string(before, '\0'), c, std::string(after, '\0'));
    return wide;
  };
  for (const std::string& body : {widened(0, 1), widened(1, 0), widened(0, 3), widened(3, 0),
                                  "\xFF\xFE" + widened(0, 1), "\xFE\xFF" + widened(1, 0)}) {
    EXPECT_EQ(json_key(body), bad_key);
  }
  EXPECT_EQ(json_key(std::string(3, '\0') + "binary id"), no_key);
  EXPECT_EQ(form_key(widened(0, 1), concat(form_media, "; charset=UTF-16LE")), bad_key);
}

TEST(Key, InAFormMustNotDependOnASemicolon) {
  for (const std::string_view body : {"x=1;a[key]=k", "a[key]=k;x=1", "a[key]=k&x=1;a[key]=l"}) {
    EXPECT_EQ(form_key(body), bad_key) << body;
  }
  EXPECT_EQ(form_key("x=1;y=2&a[key]=k%3B"), "k;");
  EXPECT_EQ(form_key("a[key]=k&x=1;a[key]=k"), "k");
  EXPECT_EQ(form_key("x=1;y=2"), no_key);
}

TEST(Key, InAForm) {
  EXPECT_EQ(form_key("x=1&a%5Bkey%5D=k%2B1"), "k+1");
  EXPECT_EQ(form_key("a[key]=k&a[key]=%6b"), "k");
  EXPECT_EQ(form_key("a[key]=" + repeated("%6b", 255)), repeated("k", 255));
  EXPECT_EQ(form_key("a[key]=" + repeated("%6b", 256)), bad_key);
  EXPECT_EQ(form_key("a[key]=k&a[key]=l"), bad_key);
  EXPECT_EQ(form_key("a[key]="), bad_key);
  EXPECT_EQ(form_key("x=a[key]&a[key]s=1"), no_key);
  EXPECT_EQ(form_key("a[key]=k", "text/plain"), no_key);
}

TEST(Key, InAMultipartForm) {
  constexpr std::string_view type = "multipart/form-data; boundary=b";
  const std::string other = form_part("x", "Content-Disposition: form-data; name=\"a[key]\"\r\n\r\nno");
  EXPECT_EQ(form_key(other + form_part("a[key]", "k") + "--b--", type), "k");
  EXPECT_EQ(form_key(other + "--b--", type), no_key);
  EXPECT_EQ(form_key(form_part("a[key]", "k") + form_part("a[key]", "l") + "--b--", type), bad_key);
  EXPECT_EQ(form_key(form_part("a[key]", "k"), type), bad_key);
}

TEST(Key, ABodyThatHidesItIsRefused) {
  const std::vector<Field> fields = {{"Content-Encoding", "gzip"}};
  EXPECT_EQ(key_found({"POST", "/", fields, "\x1F\x8B"}, {KeySource::Place::json, "/id"}), bad_key);
  EXPECT_EQ(form_key("a[key]=k", "text/plain, application/x-www-form-urlencoded"), bad_key);
}

}  // namespace
}  // namespace idemproxy::testing
