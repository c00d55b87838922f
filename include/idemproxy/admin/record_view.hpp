#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "idemproxy/engine/records.hpp"

// Records as the API and the commands show them.

namespace idemproxy::admin {

/// The record's state, or `unreadable`.
std::string_view state_of(const engine::Listed& listed);

struct RecordField {
  std::string_view name;
  /// Empty where the record has no such value.
  std::string text;
};

std::vector<RecordField> fields_of(const engine::Listed& listed);

/// Those fields as one JSON object on one line. It has no body, and with a `verdict` added it is a valid verdict.
std::string to_json(const engine::Listed& listed);

enum class Operation : std::uint8_t { show, resolve, forget };

struct Refusal {
  int status = 0;
  std::string_view code;
  std::string_view detail;
};

/// For any change but `done`.
Refusal explain(engine::Change change, Operation operation);

/// For an operator's verdict, which is final and so must not lose a misspelt member. Throws std::invalid_argument if
/// the object has one that is neither a verdict's nor a listed record's.
void require_known_members(std::string_view json);

}  // namespace idemproxy::admin
