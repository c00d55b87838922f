#include "idemproxy/identity/caller.hpp"

#include <algorithm>

#include "credentials.hpp"
#include "field_set.hpp"
#include "idemproxy/core/target.hpp"
#include "jwt.hpp"
#include "path_reading.hpp"
#include "word_list.hpp"

namespace idemproxy::identity {
namespace {

using Source = TenantRule::Source;

constexpr std::string_view authorization_header = "Authorization";
constexpr std::array<std::string_view, 2> api_key_headers = {"X-API-Key", "Api-Key"};

bool is_api_key(const Field& field) {
  return std::ranges::any_of(api_key_headers, [&](std::string_view name) { return field.is(name); });
}

bool names_its_tenant(const TenantRule& rule) { return rule.source == Source::header || rule.source == Source::cookie; }

/// How much of a request's credentials a digest has taken in whole, and so needs no proof.
struct Covered {
  bool authorization = false;
  bool api_keys = false;
  bool anything = false;

  bool has(const Field& field) const {
    return (authorization && field.is(authorization_header)) || (api_keys && is_api_key(field));
  }
};

enum class Jwt : std::uint8_t { by_subject, whole };

Covered hash_credentials(Hasher& hasher, Fields fields, Jwt jwt) {
  Covered covered{.authorization = true, .api_keys = true};
  for (const Field& field : fields) {
    if (!field.is(authorization_header) || field.value.empty()) continue;
    const Authorization credential(field.value);
    if (credential.is_signed_anew() || (jwt == Jwt::by_subject && hash_jwt_subject(hasher, credential.token))) {
      covered.authorization = false;
    } else {
      hasher.tag('a').lower_text(credential.scheme).text(credential.token);
      covered.anything = true;
    }
  }
  for (const std::string_view name : api_key_headers) {
    for (const Field& field : fields) {
      if (!field.is(name) || field.value.empty()) continue;
      hasher.tag('h').lower_text(name).text(field.value);
      covered.anything = true;
    }
  }
  return covered;
}

bool has_bearer_token(Fields fields) {
  const auto is_authorization = [](const Field& field) { return field.is(authorization_header); };
  // Of two such headers, nobody knows which the upstream reads.
  return std::ranges::count_if(fields, is_authorization) == 1 &&
         Authorization(std::ranges::find_if(fields, is_authorization)->value).is_bearer();
}

/// All zero if nothing is left to prove, which saves a digest on most requests.
Id proof_of(Fields fields, const TenantRule& rule, const KeySource& key_source, Covered covered) {
  const auto is_ignored = [&](std::string_view name) {
    return std::ranges::any_of(rule.proof_ignore, [&](const std::string& word) { return fits_word(name, word); });
  };
  const bool bearer = has_bearer_token(fields);
  const auto says_who = [&](const Field& field) {
    if (is_listed(rule.proof_headers, field.name)) return true;
    if (key_source.place == KeySource::Place::header && field.is(key_source.name)) return false;
    const HeaderHint hint = hint_of(field.name);
    return hint == HeaderHint::identity || (hint == HeaderHint::certificate && !bearer);
  };

  FieldSet headers;
  for (const Field& field : fields) {
    if (!field.value.empty() && !covered.has(field) && says_who(field) && !is_ignored(field.name)) headers.add(field);
  }
  FieldSet cookies;
  if (!bearer && !is_ignored("Cookie")) {
    for_each_cookie(fields, [&](const Field& cookie) {
      if (!is_impersonal_cookie(cookie.name) && !is_ignored(cookie.name)) cookies.add(cookie);
    });
  }
  if (headers.empty() && cookies.empty()) return {};
  Hasher hasher(Domain::proof);
  headers.hash_as_headers(hasher);
  cookies.hash_as_cookies(hasher);
  return hasher.id();
}

std::optional<Id> named_tenant(Fields fields, const TenantRule& rule) {
  Hasher hasher(Domain::named_tenant);
  bool found = false;
  const auto add = [&](std::string_view value) {
    if (value.empty()) return;
    hasher.text(value);
    found = true;
  };
  if (rule.source == Source::cookie) {
    for_each_cookie(fields, [&](const Field& cookie) {
      if (cookie.name == rule.name) add(cookie.value);
    });
  } else {
    for (const Field& field : fields) {
      if (field.is(rule.name)) add(field.value);
    }
  }
  return found ? std::optional(hasher.id()) : std::nullopt;
}

}  // namespace

std::optional<Caller> identify_caller(Fields fields, const TenantRule& rule, const KeySource& key_source) {
  if (names_its_tenant(rule)) {
    const auto tenant = named_tenant(fields, rule);
    return tenant ? std::optional(Caller{.tenant = *tenant}) : std::nullopt;
  }
  Hasher tenant(Domain::tenant);
  const Covered covered = rule.source == Source::shared ? Covered{} : hash_credentials(tenant, fields, Jwt::by_subject);
  return Caller{.tenant = tenant.id(), .proof = proof_of(fields, rule, key_source, covered)};
}

Caller verified_caller(std::string_view tenant) {
  return {.tenant = Hasher(Domain::verified_tenant).text(tenant).id()};
}

Id reference_of(std::string_view name_space, const Id& tenant, std::string_view key, Scope scope,
                const Request& request) {
  Hasher hasher(Domain::reference);
  hasher.text(name_space).bytes(tenant.view()).text(key);
  if (scope == Scope::operation) {
    // The loosest reading: two paths that it wrongly joins conflict, whereas two that it wrongly parted would both run.
    hasher.lower_text(request.method);
    const ReadPath path(split_target(request.target).path, Reading::loosest);
    for (const std::string_view segment : path.segments()) hasher.text(segment);
  }
  return hasher.id();
}

Id credential_of(Fields fields, const TenantRule& rule, const KeySource& key_source) {
  if (names_its_tenant(rule)) return named_tenant(fields, rule).value_or(Id{});
  Hasher hasher(Domain::credential);
  if (hash_credentials(hasher, fields, Jwt::whole).anything) return hasher.id();
  // A signature is left out, or each request would have a bucket to itself.
  return proof_of(fields, rule, key_source, {.authorization = true});
}

Id bucket_of(std::string_view route, const Id& owner) {
  return Hasher(Domain::bucket).text(route).bytes(owner.view()).id();
}

bool is_credential_header(std::string_view name, const TenantRule& rule) {
  return hint_of(name) != HeaderHint::none || equals_ignoring_case(name, "Cookie") ||
         is_listed(rule.proof_headers, name) ||
         (rule.source == Source::header && equals_ignoring_case(name, rule.name));
}

}  // namespace idemproxy::identity
