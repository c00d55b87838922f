#include "shapes.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "idemproxy/core/text.hpp"

namespace idemproxy::bench {
namespace {

class Dice {
 public:
  std::size_t below(std::size_t limit) { return engine_() % limit; }
  std::string number(std::size_t limit) { return std::to_string(below(limit)); }

  std::string word(std::size_t length) {
    std::string text(length, ' ');
    for (char& c : text) c = static_cast<char>('a' + below(26));
    return text;
  }

 private:
  std::mt19937_64 engine_{1};
};

template <class Item>
std::string joined(std::size_t size, std::string_view separator, Item item) {
  Dice dice;
  std::string text = item(dice);
  while (text.size() < size) append(text, separator, item(dice));
  return text;
}

template <class Item>
std::string array_of(std::size_t size, Item item) {
  return concat("[", joined(size, ",", item), "]");
}

std::string records(std::size_t size) {
  return array_of(size, [](Dice& dice) {
    return concat(R"({"sku":")", dice.word(10), R"(","quantity":)", dice.number(20), R"(,"price":)", dice.number(500),
                  ".", dice.number(100), R"(,"gift":)", dice.below(2) == 0 ? "true" : "false", R"(,"note":")",
                  dice.word(5 + dice.below(30)), R"(","ship_to":{"zip":")", dice.number(100'000), R"(","city":")",
                  dice.word(4 + dice.below(8)), R"("}})");
  });
}

std::string numbers(std::size_t size) {
  return array_of(size, [](Dice& dice) {
    switch (dice.below(4)) {
      case 0: return dice.number(1'000'000);
      case 1: return concat(dice.number(1000), ".", dice.number(100));
      case 2: return concat("-", dice.number(180), ".", dice.number(1'000'000'000'000'000));
      default: return concat(dice.number(10), ".", dice.number(100'000), "e-", dice.number(20));
    }
  });
}

/// Words of prose, each followed by a space or, half of the time, by one of the escapes.
std::string prose(Dice& dice, std::string_view space, const std::array<std::string_view, 6>& escapes) {
  std::string text;
  for (std::size_t words = 10 + dice.below(100); words > 0; --words) {
    append(text, dice.word(2 + dice.below(8)), dice.below(2) == 0 ? space : escapes.at(dice.below(escapes.size())));
  }
  return text;
}

std::string escaped_text(std::size_t size) {
  return array_of(size, [](Dice& dice) {
    return concat("\"", prose(dice, " ", {"\\n", "\\\"", "\\\\", "\\u00e9", "\\u20ac", "\\ud83d\\ude00"}), "\"");
  });
}

/// One object of up to 100,000 members, in no order.
std::string wide_object(std::size_t size) {
  std::vector<std::size_t> ids(std::min<std::size_t>(100'000, size / 40));
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::shuffle(ids, std::mt19937_64(1));
  Dice dice;
  std::string text;
  for (const std::size_t id : ids) {
    append(text, text.empty() ? "{" : ",", "\"member_", std::to_string(id), "\":\"", dice.word(size / ids.size() - 18),
           "\"");
  }
  return text + "}";
}

/// Objects 500 deep, of which each must be sorted.
std::string deep_nesting(std::size_t size) {
  return array_of(size, [](Dice& dice) {
    constexpr int depth = 500;
    std::string text;
    for (int level = 0; level < depth; ++level) text += R"({"next":)";
    text += "null";
    for (int level = 0; level < depth; ++level) append(text, R"(,"id":)", dice.number(1000), "}");
    return text;
  });
}

/// The records, as Stripe's libraries would write them.
std::string form_records(std::size_t size) {
  return joined(size, "&", [index = 0](Dice& dice) mutable {
    const std::string item = concat("items[", std::to_string(index++), "]");
    return concat(item, "[sku]=", dice.word(10), "&", item, "[quantity]=", dice.number(20), "&", item,
                  "[price]=", dice.number(500), ".", dice.number(100), "&", item,
                  "[note]=", dice.word(5 + dice.below(30)));
  });
}

std::string form_text(std::size_t size) {
  return joined(size, "&", [](Dice& dice) {
    return concat(dice.word(12), "=", prose(dice, "+", {"%0A", "%22", "%5C", "%C3%A9", "%E2%82%AC", "%F0%9F%98%80"}));
  });
}

std::string multipart_fields(std::size_t size) {
  const std::string parts = joined(size, "", [](Dice& dice) {
    return concat("------FormBoundary7MA4YWxkTrZu0gW\r\nContent-Disposition: form-data; name=\"", dice.word(8),
                  "\"\r\n\r\n", dice.word(5 + dice.below(30)), "\r\n");
  });
  return parts + "------FormBoundary7MA4YWxkTrZu0gW--\r\n";
}

}  // namespace

std::vector<Shape> shapes() {
  constexpr std::string_view form_type = "application/x-www-form-urlencoded";
  return {{"records", json_type, records},
          {"numbers", json_type, numbers},
          {"escaped_text", json_type, escaped_text},
          {"wide_object", json_type, wide_object},
          {"deep_nesting", json_type, deep_nesting},
          {"form_records", form_type, form_records},
          {"form_text", form_type, form_text},
          {"multipart", "multipart/form-data; boundary=----FormBoundary7MA4YWxkTrZu0gW", multipart_fields}};
}

}  // namespace idemproxy::bench
