#include "idemproxy/telemetry/text.hpp"

#include <gtest/gtest.h>

namespace idemproxy::telemetry {
namespace {

TEST(TimeText, IsRfc3339InUtc) {
  EXPECT_EQ(time_text(WallTime()), "1970-01-01T00:00:00.000Z");
  EXPECT_EQ(time_text(WallTime(1'709'251'199'007ms)), "2024-02-29T23:59:59.007Z");
}

TEST(Printable, KeepsTextInAnyScript) {
  const std::string text = "Überweisung 支払い 💳 \"quoted\" a\\b";
  EXPECT_EQ(printable(text), text);
}

TEST(Printable, EscapesWhatWouldMoveTheCursorOrForgeALine) {
  EXPECT_EQ(printable("a\r\nb\x1b[2J\x7f"), R"(a\x0D\x0Ab\x1B[2J\x7F)");
  EXPECT_EQ(printable(std::string(1, '\0')), R"(\x00)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xC2\x9B)");
  EXPECT_EQ(printable("\xe2\x80\xa8"), R"(\xE2\x80\xA8)");
}

TEST(Printable, EscapesWhatIsNotUtf8) {
  EXPECT_EQ(printable("\xff-\xc0\x8a-\xed\xa0\x80-\xe2\x82"), R"(\xFF-\xC0\x8A-\xED\xA0\x80-\xE2\x82)");
}

}  // namespace
}  // namespace idemproxy::telemetry
