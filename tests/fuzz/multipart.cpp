// Multipart bodies, the keys in them, and the parameters of a media type.

#include "fuzz.hpp"

namespace idemproxy::fuzz {
namespace {

constexpr std::string_view short_type = "multipart/form-data; boundary=b";
constexpr std::string_view other_type = "Multipart/Form-Data;BOUNDARY=\"b(c)\"";

std::string with_other_boundary(std::string_view body) {
  std::string changed;
  for (const char c : body) {
    changed += c;
    if (changed.ends_with("--b")) changed += "(c)";
  }
  return changed;
}

void check_multipart(std::string_view body) {
  static const identity::Fingerprinter lenient({.ignore = {"a"}, .defaults = {{"d", "1"}}});
  const identity::KeySource source{identity::KeySource::Place::form, "k"};
  const Posted posted(short_type, body);
  const std::string other_body = with_other_boundary(body);
  const Posted other(other_type, other_body);
  require(posted.understood() == (other.digest() == posted.digest()), "the boundary counts only in a malformed body");
  require(posted.understood() == (other.digest(lenient) == posted.digest(lenient)), "the same holds under a rule");
  require(Posted(short_type, with_a_flipped_bit(body)).digest() != posted.digest(), "each other byte counts");

  const identity::FoundKey found = posted.key(source);
  if (found.status != identity::FoundKey::Status::valid) return;
  require(posted.understood() && other.key(source).key == found.key, "the key does not depend on the boundary");
  require(body.find(concat("\r\n\r\n", found.key, "\r\n--b")) != std::string_view::npos, "the key is a whole part");
}

void check_media_type(std::string_view type) {
  const std::string changed = with_a_flipped_bit(type);
  if (Posted(type, "x").digest() != Posted(changed, "x").digest()) return;
  const auto letters = [](std::string_view text) {
    std::string kept = to_lower(text);
    std::erase_if(kept, [](char c) { return c < 'a' || c > 'z'; });
    return kept;
  };
  require(letters(type) == letters(changed), "no letter of a media type is lost");
}

}  // namespace
}  // namespace idemproxy::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace idemproxy;
  const std::string_view text = fuzz::text_of(data, size);
  if (text.empty()) return 0;
  fuzz::check_media_type(text);
  fuzz::check_multipart(text);
  fuzz::check_multipart(concat("--b\r\nContent-Disposition: form-data; name=", text, "\r\n--b--"));
  return 0;
}
