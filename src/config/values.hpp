#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "document.hpp"
#include "idemproxy/config/options.hpp"
#include "idemproxy/core/text.hpp"
#include "idemproxy/core/time.hpp"
#include "idemproxy/http/url.hpp"

namespace idemproxy::config {

using Texts = std::vector<std::string>;

/// How one kind of value is written. `parse` throws std::invalid_argument, and `show` is empty for "unset".
template <class Value>
struct Format {
  std::string placeholder;
  std::function<Value(const Node&)> parse;
  std::function<std::string(const Value&)> show;
  Shape shape = Shape::single;
};

[[noreturn]] void refuse(const std::string& fault);
/// Quotes the text, so it is not for secrets.
[[noreturn]] void refuse_value(std::string_view text, std::string_view expected);

/// A single value, without white space around it.
std::string scalar_of(const Node& node);
/// A flag's text that is a YAML list or map as such; any other node as it is.
Node expanded(const Node& node);
/// A list, or text with commas or line ends between the items.
Texts items_of(const Node& node);
std::string join(const Texts& items, std::string_view separator = ",");
/// What follows the prefix, which may be in any letter case.
std::optional<std::string> after_prefix(std::string_view text, std::string_view prefix);

std::string checked_header_name(const std::string& name);
std::string url_text(const http::Url& url);

Format<std::string> file_path();
/// Fit to follow `Bearer` in a header.
Format<std::string> bearer_token();
Format<Duration> duration_from(Duration least);
Format<std::size_t> size_from(std::size_t least);
Format<bool> boolean();
Format<http::Url> url();
/// `check` throws for a bad item, and gives a good one as it is to be kept.
Format<Texts> list_of(std::string placeholder, std::string (*check)(const std::string&));

template <class Number>
Format<Number> number_between(Number least, Number most) {
  const auto parse = [=](const Node& node) {
    const std::string text = scalar_of(node);
    const std::optional<Number> number = parse_number<Number>(text);
    if (number && *number >= least && *number <= most) return *number;
    refuse_value(text, concat("a whole number from ", std::to_string(least), " to ", std::to_string(most)));
  };
  return {"NUMBER", parse, [](const Number& number) { return std::to_string(number); }};
}

std::size_t index_of_word(const Node& node, const Texts& words);

/// The words stand for the values 0, 1 and so on of an enum or a bool.
template <class Value>
Format<Value> one_of(const Texts& words) {
  return {join(words, "|"), [=](const Node& node) { return static_cast<Value>(index_of_word(node, words)); },
          [=](const Value& value) { return words[static_cast<std::size_t>(value)]; }};
}

/// Adds a word for "no value": `off` or `auto`. Empty text means the same. `shown` is how that is printed.
template <class Value>
Format<std::optional<Value>> or_word(const Format<Value>& format, const std::string& word, const std::string& shown) {
  const auto parse = [=](const Node& node) -> std::optional<Value> {
    const std::string text = scalar_of(node);
    if (text.empty() || equals_ignoring_case(text, word)) return std::nullopt;
    return format.parse(node);
  };
  return {concat(format.placeholder, "|", word), parse,
          [=](const std::optional<Value>& value) { return value ? format.show(*value) : shown; }};
}

template <class Value>
Format<std::optional<Value>> or_off(const Format<Value>& format) {
  return or_word(format, "off", "");
}

template <class Value>
Format<std::optional<Value>> or_auto(const Format<Value>& format) {
  return or_word(format, "auto", "auto");
}

}  // namespace idemproxy::config
