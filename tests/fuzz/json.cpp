// Canonical JSON and keys in JSON, judged by nlohmann's parser.

#include <nlohmann/json.hpp>
#include <set>

#include "fuzz.hpp"

namespace idemproxy::fuzz {
namespace {

using Json = nlohmann::json;

constexpr std::string_view json_type = "application/json";

/// Writes a text anew: members in reverse, all but ASCII escaped, and each number with a zero added.
class Respeller : public nlohmann::json_sax<Json> {
 public:
  std::string text;
  /// A number is too large for one parser or the other, so that they need not agree.
  bool out_of_range = false;

  bool null() override { return add("null"); }
  bool boolean(bool value) override { return add(value ? "true" : "false"); }
  // Only negative integers come here.
  bool number_integer(number_integer_t value) override {
    return add(value == 0 ? "-0.0" : std::to_string(value) + ".0");
  }
  bool number_unsigned(number_unsigned_t value) override { return add(std::to_string(value) + ".0"); }
  bool string(string_t& value) override { return add(quoted(value)); }
  bool binary(binary_t&) override { return false; }
  bool start_object(std::size_t) override { return open(); }
  bool start_array(std::size_t) override { return open(); }
  bool end_object() override { return close("{", "}"); }
  bool end_array() override { return close("[", "]"); }

  bool number_float(number_float_t, const string_t& token) override {
    const std::size_t exponent = std::min(token.find_first_of("eE"), token.size());
    out_of_range = out_of_range || token.size() - exponent > 19;
    const bool has_point = token.find('.') != std::string::npos;
    return add(concat(token.substr(0, exponent), has_point ? "0" : ".0", token.substr(exponent)));
  }

  bool key(string_t& name) override {
    open_.back().label = quoted(name) + " : ";
    return open_.back().names.insert(name).second;
  }

  bool parse_error(std::size_t, const std::string&, const Json::exception& error) override {
    constexpr int number_overflow = 406;
    out_of_range = out_of_range || error.id == number_overflow;
    return false;
  }

 private:
  struct Container {
    std::string items;
    std::string label;
    std::set<std::string> names;
  };

  static std::string quoted(const std::string& value) { return Json(value).dump(-1, ' ', true); }

  bool add(const std::string& value) {
    if (open_.empty()) {
      text = value;
      return true;
    }
    Container& parent = open_.back();
    const std::string_view comma = parent.items.empty() ? "" : ",\n";
    parent.items =
        parent.label.empty() ? concat(parent.items, comma, value) : concat(parent.label, value, comma, parent.items);
    return true;
  }

  bool open() {
    open_.emplace_back();
    return open_.size() <= 512;
  }

  bool close(std::string_view opening, std::string_view closing) {
    const std::string value = concat(opening, open_.back().items, closing);
    open_.pop_back();
    return add(value);
  }

  std::vector<Container> open_;
};

void check_key(const identity::FoundKey& found, const Json& document) {
  const Json::json_pointer pointer("/a/0");
  if (!document.contains(pointer) || document[pointer].is_null()) {
    require(found.status == identity::FoundKey::Status::absent, "no key is made up");
  } else if (document[pointer].is_string()) {
    const auto& key = document[pointer].get_ref<const std::string&>();
    require(is_key(key) ? found.key == key : found.status == identity::FoundKey::Status::invalid, "the key is found");
  }
}

void check_json(std::string_view text) {
  static const identity::Fingerprinter lenient({.ignore = {"/a", "/*/1", "/b/*/c"}, .defaults = {{"/*/b", "1"}}});
  const Posted posted(json_type, text);
  const bool understood = posted.understood();
  const Id lenient_digest = posted.digest(lenient);
  const identity::FoundKey found = posted.key({identity::KeySource::Place::json, "/a/0"});

  Respeller respelt;
  // nlohmann takes a zero byte for the end.
  const bool valid = text.find('\0') == std::string_view::npos && Json::sax_parse(text, &respelt);
  if (respelt.out_of_range) return;
  require(understood == valid, "valid JSON, and nothing else, is understood");
  if (!valid) return;
  require(Posted(json_type, respelt.text).digest() == posted.digest(), "a respelling matches");
  require(Posted(json_type, respelt.text).digest(lenient) == lenient_digest, "it matches under a rule too");

  const Json document = Json::parse(text);
  check_key(found, document);
  const std::string changed = with_a_flipped_bit(text);
  if (Posted(json_type, changed).digest() == posted.digest()) {
    require(Json::parse(changed, nullptr, false) == document, "only an equal value matches");
  }
}

}  // namespace
}  // namespace idemproxy::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  idemproxy::fuzz::check_json(idemproxy::fuzz::text_of(data, size));
  return 0;
}
