#include "idemproxy/admin/record_view.hpp"

#include "idemproxy/telemetry/text.hpp"
#include "json.hpp"

namespace idemproxy::admin {

std::string_view state_of(const engine::Listed& listed) {
  return listed.record ? idemproxy::name_of(listed.record->state) : "unreadable";
}

std::vector<RecordField> fields_of(const engine::Listed& listed) {
  std::vector<RecordField> fields = {{"reference", listed.reference.hex()}, {"state", std::string(state_of(listed))}};
  if (!listed.record) return fields;
  const Record& record = *listed.record;
  fields.insert(fields.end(),
                {
                    {"cause", record.cause == Cause::none ? "" : std::string(idemproxy::name_of(record.cause))},
                    {"attempt", record.attempt.hex()},
                    {"key", record.key},
                    {"method", record.method},
                    {"path", record.path},
                    {"route", record.route},
                    {"started_at", telemetry::time_text(record.started_at)},
                    {"updated_at", telemetry::time_text(record.written_at)},
                    {"status", record.status == 0 ? "" : std::to_string(record.status)},
                    {"location", record.location},
                    {"external_id", record.external_id},
                });
  return fields;
}

std::string to_json(const engine::Listed& listed) {
  Json json;
  for (const auto& [name, text] : fields_of(listed)) {
    Json& member = json[std::string(name)];
    if (!text.empty()) member = name == "status" ? Json(listed.record->status) : Json(text);
  }
  return json_text(json);
}

Refusal explain(engine::Change change, Operation operation) {
  using engine::Change;
  const bool resolving = operation == Operation::resolve;
  switch (change) {
    case Change::not_found:
      return {resolving ? 409 : 404, "RECORD_NOT_FOUND",
              "There is no such record: it has expired or been released, or it is in another store or namespace."};
    case Change::wrong_state:
      return {409, "WRONG_STATE",
              resolving ? "The record is not unknown: it is still in progress, or already has its result."
                        : "Only a completed record can be forgotten. Give an unknown one a verdict."};
    case Change::wrong_attempt:
      return {409, "WRONG_ATTEMPT", "The unknown attempt is another one. Look at the record again."};
    case Change::unreadable:
      return {503, "RECORD_UNREADABLE",
              "The record cannot be read: its encryption key is missing, its format is newer, or it is damaged."};
    default:
      return {503, "IDEMPOTENCY_STORE_UNAVAILABLE",
              operation == Operation::show ? "The store did not answer."
                                           : "The store did not confirm the change. It is safe to ask for it again."};
  }
}

std::string_view name_of(engine::Verdict::Kind kind) {
  constexpr std::array<std::string_view, 3> names = {"executed", "not_executed", "pending"};
  return names[static_cast<std::size_t>(kind)];
}

}  // namespace idemproxy::admin
