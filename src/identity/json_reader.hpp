#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "scan.hpp"

namespace idemproxy::identity {

/// A number as it was written: `whole.fraction` times ten to the `exponent`.
struct JsonNumber {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  std::int64_t exponent = 0;
};

/// The tokens of JSON, read in one pass and in no memory of their own.
///
/// A library will not do here. Those that build a tree round numbers and take many times the body's size, and simdjson
/// needs padded input and an index of up to four bytes for each byte.
class JsonReader {
 public:
  /// Skips a byte order mark.
  explicit JsonReader(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {
    if (text.starts_with("\xEF\xBB\xBF")) at_ += 3;
  }

  JsonReader(const char* position, const char* end) : at_(position), end_(end) {}

  const char* position() const { return at_; }
  const char* end() const { return end_; }
  void seek(const char* position) { at_ = position; }

  /// The first byte of the next token, or zero at the end.
  [[gnu::always_inline]] char peek() {
    for (; at_ != end_; ++at_) {
      const char c = *at_;
      if (byte_of(c) > ' ' || (c != ' ' && c != '\n' && c != '\r' && c != '\t')) return c;
    }
    return '\0';
  }

  bool at_end() { return peek() == '\0' && at_ == end_; }

  [[gnu::always_inline]] bool consume(char token) {
    if (consume_byte(token)) return true;
    return peek() == token && consume_byte(token);
  }

  [[gnu::always_inline]] bool consume_word(std::string_view word) {
    if (static_cast<std::size_t>(end_ - at_) < word.size() || std::memcmp(at_, word.data(), word.size()) != 0)
      return false;
    at_ += word.size();
    return true;
  }

  /// Goes on with a string whose opening quote is consumed, and stops once `out` passes `limit`. It may write two
  /// blocks beyond that. Invalid UTF-8 and lone surrogates are malformed, as parsers disagree on them.
  [[gnu::always_inline]] Decoded decode(char*& out, const char* limit) {
    // Most strings are short and plain, and are done here without a call.
    if (static_cast<std::size_t>(end_ - at_) > block_size) [[likely]] {
      const Block block = load_block(at_);
      const std::size_t plain = first_set(needs_decoding(block));
      if (at_[plain] == '"') [[likely]] {
        store_block(out, block);
        at_ += plain + 1;
        out += plain;
        return Decoded::all;
      }
    }
    // Only copies have their addresses taken, so that these stay in registers.
    JsonReader copy = *this;
    char* to = out;
    const Decoded progress = copy.decode_any_string(to, limit);
    at_ = copy.at_;
    out = to;
    return progress;
  }

  /// An exponent of more than 18 digits counts as malformed.
  [[gnu::always_inline]] bool read_number(JsonNumber& number) {
    number.negative = consume_byte('-');
    number.whole = read_digits();
    if (number.whole.empty() || (number.whole.size() > 1 && number.whole[0] == '0')) return false;
    if (consume_byte('.')) {
      number.fraction = read_digits();
      if (number.fraction.empty()) return false;
    }
    return !(consume_byte('e') || consume_byte('E')) || read_exponent(number.exponent);
  }

  /// The text of the next value, of which only the quotes and the count of brackets are checked. That finds a value
  /// in all that a lenient upstream would take, such as `NaN` or nesting of any depth.
  std::optional<std::string_view> skip_value();

  /// Calls `visit(name)`, which must read the value and say whether it could, for each member of the next object.
  template <class Visit>
  bool read_members(Visit visit);

 private:
  /// Bytes from 0x80 are negative, and so count as less than a space.
  static Block needs_decoding(Block block) { return (block == '"') | (block == '\\') | (block < ' '); }

  [[gnu::always_inline]] bool consume_byte(char c) {
    if (at_ == end_ || *at_ != c) return false;
    ++at_;
    return true;
  }

  [[gnu::always_inline]] std::string_view read_digits() {
    const char* const first = at_;
    // For the few digits of most numbers, a guessed branch is quicker than a count that must be waited for.
    if (end_ - at_ >= 4) [[likely]] {
      for (int i = 0; i < 4; ++i, ++at_) {
        if (!is_digit(*at_)) return {first, at_};
      }
    }
    std::size_t count = 0;
    do {
      const Block block = load_block(at_, end_);
      count = first_set((block < '0') | (block > '9'));
      at_ += count;
    } while (count == block_size);
    return {first, at_};
  }

  [[gnu::always_inline]] bool read_exponent(std::int64_t& exponent) {
    const bool negative = !consume_byte('+') && consume_byte('-');
    const std::string_view digits = read_digits();
    for (const char digit : digits) {
      if (exponent >= 100'000'000'000'000'000) return false;
      exponent = exponent * 10 + (digit - '0');
    }
    if (negative) exponent = -exponent;
    return !digits.empty();
  }

  Decoded decode_any_string(char*& out, const char* limit);
  bool skip_string();
  bool skip_container();

  const char* at_;
  const char* end_;
};

/// What a string from `skip_value` stands for; nothing for any other value. It points into `token` or `storage`.
std::optional<std::string_view> json_string(std::string_view token, std::string& storage);

/// The same, or the digits of an integer: the two ways in which ids are written.
std::optional<std::string_view> json_id(std::string_view token, std::string& storage);

template <class Visit>
bool JsonReader::read_members(Visit visit) {
  if (!consume('{')) return false;
  if (consume('}')) return true;
  std::string storage;
  do {
    const auto token = peek() == '"' ? skip_value() : std::nullopt;
    if (!token || !consume(':') || !visit(json_string(*token, storage).value_or(*token))) return false;
  } while (consume(','));
  return consume('}');
}

}  // namespace idemproxy::identity
