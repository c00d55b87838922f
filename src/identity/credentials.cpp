#include "credentials.hpp"

#include <algorithm>

#include "word_list.hpp"

namespace idemproxy::identity {
namespace {

// clang-format off
constexpr WordList signing_schemes = {"aws", "aws4-*", "digest", "hawk", "sharedkey*", "negotiate", "ntlm"};

/// These count only as whole words of a scheme, as they are also in "Shared", "Universal" and "Insight".
constexpr WordList signing_words = {"mac", "sha", "rsa", "rsasha", "ecdsa", "sig", "sigv", "sign", "signed"};

/// What a script sends when it has no token. Its cookies then say who it is.
constexpr WordList placeholder_tokens = {"null", "undefined", "none", "nil", "false"};

constexpr WordList identity_words = {
    "auth", "token", "key", "secret", "session", "account", "tenant", "org", "user", "client-id", "client_id",
    "clientid", "consumer", "customer", "email", "identity", "jwt", "principal", "workspace", "passw", "credential",
    "login", "merchant", "app-id", "app_id", "appid", "oidc", "-uid", "_uid", "ssl-cn", "ssl_cn"};

constexpr WordList certificate_words = {
    "-cert", "_cert", "clientcert", "ssl-client", "ssl_client", "client-dn", "client-subject", "mtls"};

/// These outweigh the two lists above.
constexpr WordList impersonal_words = {
    "user-agent", "user_agent", "useragent", "sec-fetch-user", "csrf", "xsrf", "antiforgery",
    "requestverificationtoken", "x-amz-security-token", "idempotency-key"};

constexpr WordList impersonal_cookies = {
    // Analytics.
    "_ga", "_ga_*", "_gid", "_gat", "_gat_*", "_gcl_*", "__utm*", "_fbp", "_fbc", "_hj*", "_clck", "_clsk", "_uetsid",
    "_uetvid", "_pk_*", "_dd_s", "ajs_anonymous_id", "__hstc", "__hssc", "__hssrc", "hubspotutk",
    // CSRF.
    "csrftoken", "csrf_token", "csrf-token", "_csrf", "xsrf-token", "_xsrf", "__requestverificationtoken*",
    ".aspnetcore.antiforgery.*",
    // Load balancers.
    "awsalb", "awsalbcors", "awsalbtg", "awsalbtgcors", "awselb", "awselbcors", "gclb", "arraffinity*",
    "applicationgatewayaffinity*", "bigipserver*", "ingresscookie", "serverid", "__cf_bm", "__cflb", "_cfuvid"};
// clang-format on

constexpr bool is_letter(char c) { return ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z'; }

constexpr bool is_name_character(char c) { return is_letter(c) || is_digit(c) || c == '-' || c == '_'; }

/// Removes the next run of such characters, and all before it, from `rest`.
std::string_view take_run(std::string_view& rest, bool (*belongs)(char)) {
  const std::string_view::iterator first = std::ranges::find_if(rest, belongs);
  const std::string_view run(first, std::find_if_not(first, rest.end(), belongs));
  rest = {run.end(), rest.end()};
  return run;
}

/// Removes the first of the endings that the name has, in any letter case.
bool drop_ending(std::string_view& name, std::initializer_list<std::string_view> endings) {
  for (const std::string_view ending : endings) {
    if (name.size() < ending.size() || !equals_ignoring_case(name.substr(name.size() - ending.size()), ending))
      continue;
    name.remove_suffix(ending.size());
    return true;
  }
  return false;
}

bool names_a_signature(std::string_view name) {
  static constexpr WordList beginnings = {"sig", "signature*", "nonce*", "hmac*"};
  return beginnings.has(name) || drop_ending(name, {"signature", "nonce", "hmac"});
}

bool is_signing_scheme(std::string_view scheme) {
  if (signing_schemes.has(scheme)) return true;
  while (!scheme.empty()) {
    const std::string_view word = take_run(scheme, is_letter);
    if (signing_words.has(word) || names_a_signature(word)) return true;
  }
  return false;
}

bool has_signature_parameter(std::string_view rest) {
  while (!rest.empty()) {
    if (!names_a_signature(take_run(rest, is_name_character))) continue;
    const std::string_view after = rest.substr(std::min(rest.size(), rest.find_first_not_of(" \t\"")));
    // A value must follow, or the padding of base64 would make a parameter of a key.
    if (after.size() > 1 && (after[0] == '=' || after[0] == ':') && after[1] != '=') return true;
  }
  return false;
}

/// Such as `X-Request-Uid` or `Merchant-Trace-Id`.
bool names_one_try(std::string_view header) {
  // Gateways pass on who has logged in as `X-Auth-Request-*`.
  static constexpr WordList auth = {"auth"};
  if (drop_ending(header, {"timestamp"})) return true;
  if (!drop_ending(header, {"uuid", "guid", "uid", "id"})) return false;
  drop_ending(header, {"-", "_"});
  return drop_ending(header, {"request", "req", "trace", "span", "correlation", "message"}) && !auth.occurs_in(header);
}

}  // namespace

Authorization::Authorization(std::string_view value) : token(value), value_(value) {
  const std::size_t space = value.find(' ');
  if (space == std::string_view::npos) return;
  scheme = value.substr(0, space);
  token = trim(value.substr(space));
}

bool Authorization::is_signed_anew() const {
  if (equals_ignoring_case(scheme, "Bearer") || equals_ignoring_case(scheme, "Basic")) return false;
  return is_signing_scheme(scheme) || has_signature_parameter(value_);
}

bool Authorization::is_bearer() const {
  return equals_ignoring_case(scheme, "Bearer") && !placeholder_tokens.has(token);
}

HeaderHint hint_of(std::string_view header) {
  HeaderHint hint = HeaderHint::none;
  if (identity_words.occurs_in(header)) {
    hint = HeaderHint::identity;
  } else if (certificate_words.occurs_in(header)) {
    hint = HeaderHint::certificate;
  }
  if (hint == HeaderHint::none || impersonal_words.occurs_in(header) || names_one_try(header)) return HeaderHint::none;
  return hint;
}

bool is_impersonal_cookie(std::string_view name) { return impersonal_cookies.has(name); }

}  // namespace idemproxy::identity
