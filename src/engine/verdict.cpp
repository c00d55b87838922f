#include "idemproxy/engine/verdict.hpp"

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "idemproxy/core/text.hpp"
#include "idemproxy/engine/kept_fields.hpp"
#include "idemproxy/http/format.hpp"

namespace idemproxy::engine {

namespace {

using Json = nlohmann::json;

/// Null counts as absent.
const Json* member(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

/// An id or a length is as likely to come as a whole number.
std::string text_of(const Json& value, std::string_view name) {
  if (value.is_number_integer()) return value.dump();
  if (!value.is_string()) throw std::invalid_argument(concat("\"", name, "\" must be a string"));
  return value.get<std::string>();
}

std::string text_member(const Json& object, const char* name) {
  const Json* value = member(object, name);
  return value != nullptr ? text_of(*value, name) : std::string();
}

std::optional<Id> id_member(const Json& object, const char* name) {
  if (member(object, name) == nullptr) return std::nullopt;
  const std::optional<Id> id = Id::from_hex(text_member(object, name));
  if (!id) throw std::invalid_argument(concat("\"", name, "\" must be 32 hexadecimal digits"));
  return id;
}

void add_verdict_header(Verdict& verdict, std::string_view name, const Json& value) {
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; };
  if (!is_token(name)) throw std::invalid_argument("a header's name in \"response\" is not a token");
  const std::string text = text_of(value, name);
  if (std::ranges::any_of(text, is_control))
    throw std::invalid_argument(concat("the header ", name, " has control characters"));
  const Field field{name, trim(text)};
  if (field.is("Location")) verdict.location = field.value;
  if (field.is("X-Idempotency-External-Id")) verdict.external_id = field.value;
  if (!http::is_hop_by_hop(name)) keep_field(*verdict.response, field, false);
}

void read_response(const Json& given, Verdict& verdict) {
  const Json* status = given.is_object() ? member(given, "status") : nullptr;
  if (status == nullptr || !status->is_number_unsigned() || *status < 200 || *status > 599) {
    throw std::invalid_argument(R"("response" must be an object with a "status" from 200 to 599)");
  }
  StoredResponse& response = verdict.response.emplace();
  response.status = status->get<int>();
  response.reason = http::reason_phrase(response.status);
  response.body = text_member(given, "body");
  const Json* headers = member(given, "headers");
  if (headers == nullptr) return;
  if (!headers->is_object()) throw std::invalid_argument("\"headers\" must be an object");
  for (const auto& [name, value] : headers->items()) {
    if (!value.is_array()) {
      add_verdict_header(verdict, name, value);
      continue;
    }
    for (const Json& item : value) add_verdict_header(verdict, name, item);
  }
}

}  // namespace

Verdict parse_verdict(std::string_view json) {
  const Json document = Json::parse(json, nullptr, false);
  if (!document.is_object()) throw std::invalid_argument("a verdict must be a JSON object");
  Verdict verdict;
  const auto* name = std::ranges::find(verdict_names, to_lower(text_member(document, "verdict")));
  if (name == verdict_names.end()) throw std::invalid_argument("\"verdict\" must be executed, not_executed or pending");
  verdict.kind = static_cast<Verdict::Kind>(name - verdict_names.begin());
  verdict.reference = id_member(document, "reference");
  verdict.attempt = id_member(document, "attempt");
  verdict.reason = text_member(document, "reason");
  verdict.external_id = text_member(document, "external_id");
  if (const Json* response = member(document, "response")) {
    if (verdict.kind != Verdict::Kind::executed) throw std::invalid_argument("only executed can have a \"response\"");
    read_response(*response, verdict);
  }
  return verdict;
}

}  // namespace idemproxy::engine
