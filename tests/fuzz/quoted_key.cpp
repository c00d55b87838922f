// Keys in a header, bare and quoted, in each dialect.

#include "fuzz.hpp"

namespace idemproxy::fuzz {
namespace {

identity::FoundKey header_key(std::string_view value, Dialect dialect) {
  const std::array fields = {Field{"Idempotency-Key", value}};
  return identity::find_key({"POST", "/", fields, ""}, {}, dialect);
}

std::string in_quotes(std::string_view key) {
  std::string text = "\"";
  for (const char c : key) append(text, c == '"' || c == '\\' ? "\\" : "", c);
  return text + '"';
}

void check_key(std::string_view value, Dialect dialect) {
  using Status = identity::FoundKey::Status;
  const bool fits = is_key(value) && (dialect != Dialect::standard || value.find(' ') == std::string_view::npos);
  const identity::FoundKey quoted = header_key(in_quotes(value), dialect);
  require(fits ? quoted.key == value : quoted.status == Status::invalid, "any key, and nothing else, can be quoted");

  const identity::FoundKey found = header_key(value, dialect);
  require(found.status != Status::absent, "a header is never overlooked");
  require((found.status == Status::invalid) == !found.fault.empty(), "an invalid key has a fault");
  if (found.status != Status::valid) return;
  require(is_key(found.key), "a valid key is short and printable");
  require(found.key == value || in_quotes(found.key) == value, "a key has two spellings only");
  require(dialect != Dialect::ietf || !value.starts_with('"') || found.key != value, "ietf refuses bad quoting");
}

}  // namespace
}  // namespace idemproxy::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace idemproxy;
  for (const Dialect dialect : {Dialect::standard, Dialect::ietf, Dialect::stripe}) {
    fuzz::check_key(fuzz::text_of(data, size), dialect);
  }
  return 0;
}
