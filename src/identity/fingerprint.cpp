#include "idemproxy/identity/fingerprint.hpp"

#include <algorithm>

#include "body_digest.hpp"
#include "canonical_form.hpp"
#include "field_set.hpp"
#include "gmac.hpp"
#include "idemproxy/core/target.hpp"
#include "word_list.hpp"

namespace idemproxy::identity {
namespace {

/// Headers that belong to one try and not to the request. The list is part of the stored format.
// clang-format off
constexpr WordList per_try_headers = {
    // The connection and the framing.
    "connection", "keep-alive", "proxy-*", "te", "trailer", "transfer-encoding", "upgrade", "http2-settings",
    "content-length", "expect", "accept-encoding", "host",
    // What the key, the tenant and the proof answer for.
    "idempotency-key", "authorization", "cookie", "user-agent",
    // Times, signatures and counts of tries.
    "date", "dpop", "signature", "signature-input", "stripe-signature", "webhook-signature", "webhook-timestamp",
    "svix-signature", "svix-timestamp", "x-amz-date", "x-amz-security-token", "amz-sdk-*", "x-stainless-retry-count",
    "x-stripe-client-telemetry", "x-retry-*",
    // Tracing.
    "traceparent", "tracestate", "baggage", "b3", "x-b3-*", "sentry-trace", "uber-trace-id", "newrelic", "x-datadog-*",
    "x-amzn-trace-id", "x-cloud-trace-context", "request-id", "x-request-id", "x-request-start", "x-correlation-id",
    // The way that it took.
    "via", "forwarded", "x-forwarded-for", "x-forwarded-port", "x-real-ip", "x-envoy-*", "cf-ray", "cf-connecting-ip",
    "x-amz-cf-id", "x-azure-ref"};

/// Headers that say what is to be done, as a method or a path does. This list too is part of the stored format.
constexpr WordList operation_headers = {
    "x-http-method-override", "x-http-method", "x-method-override", "x-amz-target", "soapaction", "content-range"};
// clang-format on

/// Part of the stored format.
constexpr std::size_t longest_unsalted_body = 2048;

/// Without the port. Empty for an address or `localhost`, which say only what replica was reached.
std::string_view host_name(std::string_view authority) {
  const std::size_t colon = authority.rfind(':');
  if (colon != std::string_view::npos && std::ranges::all_of(authority.substr(colon + 1), is_digit)) {
    authority = authority.substr(0, colon);
  }
  const bool address = (authority.starts_with('[') && authority.ends_with(']')) ||
                       std::ranges::all_of(authority, [](char c) { return is_digit(c) || c == '.'; });
  return address || equals_ignoring_case(authority, "localhost") ? std::string_view() : authority;
}

/// Servers disagree on whether the target's authority or `Host` counts, so each name that differs does.
void hash_hosts(Hasher& hasher, const Target& target, Fields fields) {
  std::string_view last;
  const auto add = [&](std::string_view authority) {
    const std::string_view name = host_name(authority);
    if (!equals_ignoring_case(name, last)) hasher.tag('o').lower_text(name);
    last = name;
  };
  add(target.authority);
  for (const Field& field : fields) {
    if (field.is("Host")) add(field.value);
  }
}

/// Spells each escape one way (RFC 3986, section 6.2.2), but never makes a dot of one. Nothing if one is malformed.
std::optional<std::string> with_normal_escapes(std::string_view path) {
  static constexpr auto unreserved = places_in("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_~");
  std::string normal;
  while (!path.empty()) {
    const int escaped = leading_escape(path);
    if (escaped < 0) {
      if (path[0] == '%') return std::nullopt;
      normal += path[0];
    } else if (unreserved[static_cast<std::size_t>(escaped)] >= 0) {
      normal += static_cast<char>(escaped);
    } else {
      append(normal, '%', ascii_lower(path[1]), ascii_lower(path[2]));
    }
    path.remove_prefix(escaped < 0 ? 1 : 3);
  }
  return normal;
}

void hash_path(Hasher& hasher, std::string_view path) {
  const auto normal = path.find('%') == std::string_view::npos ? std::nullopt : with_normal_escapes(path);
  hasher.tag('p').text(normal ? *normal : path);
}

void hash_query(Hasher& hasher, std::string_view query, const ContentRule& rule) {
  if (query.empty()) return;
  Encoding& encoding = Encoding::scratch();
  const auto encoded = rule.raw ? std::nullopt : encode_form(query, rule.form, encoding);
  if (!encoded) {
    hasher.tag('B').text(query);
  } else if (*encoded != "{}") {
    hasher.tag('F').text(*encoded);
  }
  encoding.release();
}

template <class Wanted>
void hash_headers(Hasher& hasher, Fields fields, Wanted wanted) {
  FieldSet headers;
  for (const Field& field : fields) {
    if (wanted(field.name)) headers.add(field);
  }
  headers.hash_as_headers(hasher);
}

}  // namespace

struct Fingerprinter::Compiled {
  ContentRule content;
  std::vector<std::string> headers;
  bool host = true;
};

Fingerprinter::Fingerprinter(const FingerprintRule& rule)
    : compiled_(std::make_shared<const Compiled>(
          Compiled{{rule.raw, json_exemptions_of(rule), form_exemptions_of(rule)}, rule.headers, rule.host})) {}

// It covers all that any rule could count, so it outlives a change of rule, but for one that lists a per-try header.
// Yet a match on it alone is never one that `meaning` would refuse.
Exact Fingerprinter::exact(const Request& request, const Id& salt) const {
  const Target target = split_target(request.target);
  Hasher hasher(Domain::exact);
  hasher.text(request.method).text(target.path).text(target.query);
  hash_hosts(hasher, target, request.fields);
  hash_headers(hasher, request.fields, [this](std::string_view name) {
    return !per_try_headers.has(name) || is_listed(compiled_->headers, name);
  });
  if (request.body.size() <= longest_unsalted_body) return {.digest = hasher.tag('B').bytes(request.body).id()};
  return {.digest = hasher.tag('G').bytes(gmac(salt, request.body).view()).id(), .salt = salt};
}

Meaning Fingerprinter::meaning(const Request& request) const {
  const Target target = split_target(request.target);
  Hasher hasher(Domain::target);
  hasher.text(request.method);
  if (compiled_->host) hash_hosts(hasher, target, request.fields);
  hash_path(hasher, target.path);
  hash_query(hasher, target.query, compiled_->content);
  hash_headers(hasher, request.fields, [this](std::string_view name) {
    return operation_headers.has(name) || is_listed(compiled_->headers, name);
  });
  return {.target = hasher.id(), .body = body_digest(request, compiled_->content)};
}

bool is_fingerprinted_header(std::string_view name) {
  return operation_headers.has(name) || equals_ignoring_case(name, "Content-Type") ||
         equals_ignoring_case(name, "Content-Encoding");
}

}  // namespace idemproxy::identity
