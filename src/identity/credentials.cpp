#include "credentials.hpp"

#include "word_list.hpp"

namespace idemproxy::identity {
namespace {

// clang-format off
constexpr WordList signing_schemes = {
    "aws", "aws4-*", "digest", "hawk", "signature", "hmac*", "sharedkey*", "negotiate", "ntlm"};

constexpr WordList identity_words = {
    "auth", "token", "key", "secret", "session", "account", "tenant", "org", "user", "client-id", "client_id",
    "clientid", "consumer", "customer", "email", "identity", "jwt", "principal", "workspace"};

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

}  // namespace

Authorization::Authorization(std::string_view value) : token(value) {
  const std::size_t space = value.find(' ');
  if (space == std::string_view::npos) return;
  scheme = value.substr(0, space);
  token = trim(value.substr(space));
}

bool Authorization::is_signed_anew() const {
  // Some APIs take a fixed token under the name of OAuth.
  if (equals_ignoring_case(scheme, "OAuth")) return token.find("oauth_signature") != std::string_view::npos;
  return signing_schemes.has(scheme);
}

bool Authorization::is_bearer() const {
  // A script that has no token sends one of these two, and its cookies then say who it is.
  return equals_ignoring_case(scheme, "Bearer") && token != "null" && token != "undefined";
}

HeaderHint hint_of(std::string_view header) {
  HeaderHint hint = HeaderHint::none;
  if (identity_words.occurs_in(header)) {
    hint = HeaderHint::identity;
  } else if (certificate_words.occurs_in(header)) {
    hint = HeaderHint::certificate;
  }
  return hint == HeaderHint::none || impersonal_words.occurs_in(header) ? HeaderHint::none : hint;
}

bool is_impersonal_cookie(std::string_view name) { return impersonal_cookies.has(name); }

}  // namespace idemproxy::identity
