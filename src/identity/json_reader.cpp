#include "json_reader.hpp"

#include <algorithm>

namespace idemproxy::identity {
namespace {

constexpr auto short_escapes = [] {
  constexpr std::string_view letters = "\"\\/bfnrt";
  constexpr std::string_view meanings = "\"\\/\b\f\n\r\t";
  std::array<char, 256> table{};
  for (std::size_t i = 0; i < letters.size(); ++i) table[byte_of(letters[i])] = meanings[i];
  return table;
}();

/// The value of the `\uXXXX` at `at`, or a negative number.
inline int code_unit(const char* at, const char* end) {
  if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
  return hex_pair(at + 2) * 256 | hex_pair(at + 4);
}

inline char* write_utf8(char* out, unsigned code) {
  const auto tail = [code](unsigned shift) { return static_cast<char>(0x80U | (code >> shift & 0x3FU)); };
  if (code < 0x80) {
    *out++ = static_cast<char>(code);
    return out;
  }
  if (code < 0x800) {
    *out++ = static_cast<char>(0xC0U | code >> 6U);
  } else if (code < 0x10000) {
    *out++ = static_cast<char>(0xE0U | code >> 12U);
    *out++ = tail(6);
  } else {
    *out++ = static_cast<char>(0xF0U | code >> 18U);
    *out++ = tail(12);
    *out++ = tail(6);
  }
  *out++ = tail(0);
  return out;
}

inline bool decode_escape(const char*& at, const char* end, char*& out) {
  if (end - at < 2) return false;
  if (const char meaning = short_escapes[byte_of(at[1])]; meaning != '\0') {
    *out++ = meaning;
    at += 2;
    return true;
  }
  int code = code_unit(at, end);
  if (code < 0) return false;
  at += 6;
  if (code >= 0xD800 && code <= 0xDFFF) {
    const int low = code_unit(at, end);
    if (code > 0xDBFF || low < 0xDC00 || low > 0xDFFF) return false;
    code = 0x10000 + (code - 0xD800) * 0x400 + (low - 0xDC00);
    at += 6;
  }
  out = write_utf8(out, static_cast<unsigned>(code));
  return true;
}

/// The size of the well-formed UTF-8 sequence of two bytes or more at `at` (RFC 3629, section 4), or zero.
inline std::size_t utf8_size(const char* at, const char* end) {
  const auto within = [&](std::ptrdiff_t index, unsigned low = 0x80, unsigned high = 0xBF) {
    return index < end - at && byte_of(at[index]) >= low && byte_of(at[index]) <= high;
  };
  const unsigned lead = byte_of(*at);
  if (lead < 0xE0) return lead >= 0xC2 && within(1) ? 2 : 0;
  if (lead < 0xF0) return within(1, lead == 0xE0 ? 0xA0 : 0x80, lead == 0xED ? 0x9F : 0xBF) && within(2) ? 3 : 0;
  const bool starts_well = lead <= 0xF4 && within(1, lead == 0xF0 ? 0x90 : 0x80, lead == 0xF4 ? 0x8F : 0xBF);
  return starts_well && within(2) && within(3) ? 4 : 0;
}

}  // namespace

Decoded JsonReader::decode_any_string(char*& out, const char* limit) {
  const auto decode_special = [end = end_, limit](const char*& at, char*& to) {
    if (at == end) return Decoded::malformed;
    if (*at == '\\') return decode_escape(at, end, to) ? Decoded::some : Decoded::malformed;
    if (*at == '"') {
      ++at;
      return Decoded::all;
    }
    do {
      const std::size_t size = utf8_size(at, end);
      if (size == 0) return Decoded::malformed;
      store_block(to, load_block(at, end));
      at += size;
      to += size;
    } while (at != end && byte_of(*at) >= 0x80 && to <= limit);
    return Decoded::some;
  };
  return decode_blocks(
      at_, end_, out, limit, [](Block block) { return needs_decoding(block); }, [](Block block) { return block; },
      decode_special);
}

bool JsonReader::skip_string() {
  ++at_;
  while (at_ != end_) {
    const Block block = load_block(at_, end_);
    const std::size_t plain = first_set((block == '"') | (block == '\\'));
    at_ += std::min(plain, static_cast<std::size_t>(end_ - at_));
    if (plain == block_size) continue;
    if (*at_++ == '"') return true;
    if (at_ != end_) ++at_;
  }
  return false;
}

bool JsonReader::skip_container() {
  std::size_t depth = 0;
  while (at_ != end_) {
    if (*at_ == '"') {
      if (!skip_string()) return false;
      continue;
    }
    const char c = *at_++;
    if (c == '[' || c == '{') ++depth;
    if ((c == ']' || c == '}') && --depth == 0) return true;
  }
  return false;
}

std::optional<std::string_view> JsonReader::skip_value() {
  const char first = peek();
  const char* const start = at_;
  if (first == '"') {
    if (!skip_string()) return std::nullopt;
  } else if (first == '[' || first == '{') {
    if (!skip_container()) return std::nullopt;
  } else {
    at_ = std::find_if(at_, end_, [](char c) { return byte_of(c) <= ' ' || c == ',' || c == ']' || c == '}'; });
    if (at_ == start) return std::nullopt;
  }
  return std::string_view(start, at_);
}

std::optional<std::string_view> json_string(std::string_view token, std::string& storage) {
  if (!token.starts_with('"')) return std::nullopt;
  if (token.find('\\') == std::string_view::npos) return token.substr(1, token.size() - 2);
  JsonReader reader(token);
  reader.consume('"');
  storage.resize(token.size() + 2 * block_size);
  char* out = storage.data();
  if (reader.decode(out, storage.data() + token.size()) != Decoded::all) return std::nullopt;
  return std::string_view(storage.data(), out);
}

std::optional<std::string_view> json_id(std::string_view token, std::string& storage) {
  const std::string_view digits = token.substr(token.starts_with('-') ? 1 : 0);
  if (!digits.empty() && std::ranges::all_of(digits, is_digit)) return token;
  return json_string(token, storage);
}

}  // namespace idemproxy::identity
