#include "jwt.hpp"

#include "json_reader.hpp"

namespace idemproxy::identity {
namespace {

constexpr auto base64_values = [] {
  auto values = places_in("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");
  values['+'] = values['-'];
  values['/'] = values['_'];
  return values;
}();

/// The 24 bits of four digits, or a negative number.
inline int base64_group(const char* digits) {
  const auto value = [digits](int index) -> int { return base64_values[byte_of(digits[index])]; };
  return value(0) * (1 << 18) | value(1) * (1 << 12) | value(2) * (1 << 6) | value(3);
}

/// In either alphabet, padded or not. OpenSSL's decoder knows neither the URL alphabet nor unpadded text.
bool decode_base64(std::string_view text, std::string& bytes) {
  while (text.ends_with('=')) text.remove_suffix(1);
  const std::size_t spare = text.size() % 4;
  bytes.resize(text.size() / 4 * 3 + 3);
  char* out = bytes.data();
  int faults = 0;
  const auto decode_group = [&](const char* digits) {
    const int group = base64_group(digits);
    faults |= group;
    *out++ = static_cast<char>(group >> 16);
    *out++ = static_cast<char>(group >> 8);
    *out++ = static_cast<char>(group);
  };
  for (std::size_t i = 0; i + 4 <= text.size(); i += 4) decode_group(&text[i]);
  std::array<char, 4> last = {'A', 'A', 'A', 'A'};
  std::ranges::copy(text.substr(text.size() - spare), last.begin());
  decode_group(last.data());
  bytes.resize(text.size() * 3 / 4);
  return faults >= 0 && spare != 1;
}

struct ClaimTokens {
  std::string_view issuer;
  std::string_view subject;
};

std::optional<ClaimTokens> read_claims(std::string_view json) {
  ClaimTokens claims;
  JsonReader reader(json);
  const bool read = reader.read_members([&](std::string_view name) {
    const auto token = reader.skip_value();
    if (!token || (name != "iss" && name != "sub")) return token.has_value();
    std::string_view& claim = name == "iss" ? claims.issuer : claims.subject;
    const bool first = claim.empty();
    claim = *token;
    return first;
  });
  if (!read || !reader.at_end()) return std::nullopt;
  return claims;
}

}  // namespace

bool hash_jwt_subject(Hasher& hasher, std::string_view token) {
  constexpr auto none = std::string_view::npos;
  const std::size_t first_dot = token.find('.');
  const std::size_t second_dot = first_dot == none ? none : token.find('.', first_dot + 1);
  if (second_dot == none || token.find('.', second_dot + 1) != none) return false;

  thread_local std::string payload;  // No larger than a header.
  if (!decode_base64(token.substr(first_dot + 1, second_dot - first_dot - 1), payload)) return false;
  const auto claims = read_claims(payload);
  if (!claims) return false;

  std::string issuer_storage;
  std::string subject_storage;
  const auto subject = json_id(claims->subject, subject_storage);
  if (!subject || subject->empty()) return false;
  hasher.tag('j').text(json_id(claims->issuer, issuer_storage).value_or(claims->issuer)).text(*subject);
  return true;
}

}  // namespace idemproxy::identity
