#include "idemproxy/http/gzip.hpp"

#include <gtest/gtest.h>

#include <array>

namespace idemproxy::http {
namespace {

using namespace std::string_literals;

const std::string packed_hi =
    "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xcb\xc8\x04\x00\xac\x2a\x93\xd8\x02\x00\x00\x00"s;

bool offers_gzip(std::string_view codings) { return accepts_gzip(std::array{Field{"accept-encoding", codings}}); }

TEST(Gzip, IsOfferedByNameOrWildcardUnlessItsWeightIsZero) {
  for (const char* codings : {"gzip", "br, GZIP;q=0.5", "*", "x-gzip"}) EXPECT_TRUE(offers_gzip(codings)) << codings;
  for (const char* codings : {"", "br", "gzip;q=0", "*, gzip; q=0.000", "*;q=0"})
    EXPECT_FALSE(offers_gzip(codings)) << codings;
}

TEST(Gzip, UnpacksSeveralMembers) {
  const std::string packed = packed_hi + packed_hi;
  Gunzip gunzip(packed);
  EXPECT_EQ(gunzip.next(), "hihi");
  EXPECT_EQ(gunzip.next(), "");
}

TEST(Gzip, RefusesDataThatIsCutShort) {
  EXPECT_EQ(Gunzip(std::string_view(packed_hi).substr(0, packed_hi.size() - 1)).next(), std::nullopt);
}

}  // namespace
}  // namespace idemproxy::http
