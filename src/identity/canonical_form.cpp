#include "canonical_form.hpp"

namespace idemproxy::identity {
namespace {

/// One comparison, after the range is moved to the lowest values.
inline Block within(Block block, char first, char last) {
  using Unsigned = unsigned char __attribute__((vector_size(block_size)));
  const auto moved = std::bit_cast<Block>(std::bit_cast<Unsigned>(block) + static_cast<unsigned char>(0x80 - first));
  return moved < static_cast<signed char>(-0x80 + last - first + 1);
}

/// Letters, digits and `!$%&'()*+,-./:=?@[]_~`. A semicolon is not among them, as some servers take it for a separator.
bool has_only_form_characters(std::string_view text) {
  const auto others_in = [](Block block) {
    const Block ranges = within(block, '$', ':') | within(block, '?', '[') | within(block, 'a', 'z');
    return ~(ranges | (block == '!') | (block == '=') | (block == ']') | (block == '_') | (block == '~'));
  };
  Block others{};
  const char* at = text.data();
  const char* const end = at + text.size();
  for (; static_cast<std::size_t>(end - at) >= block_size; at += block_size) others |= others_in(load_block(at));
  return first_set(others) == block_size && first_set(others_in(load_last_block(at, end))) == text.size() % block_size;
}

inline Block with_spaces(Block block) { return block ^ ((block == '+') & ('+' ^ ' ')); }

/// A name or a value, up to `stop`, an ampersand or the end.
template <char stop>
struct FormText {
  const char* at;
  const char* end;

  [[gnu::always_inline]] Decoded decode(char*& out, const char* limit) {
    const auto decode_escapes = [last = end, limit](const char*& from, char*& to) {
      if (from == last || *from != '%') return Decoded::all;
      do {
        const int escaped = leading_escape({from, last});
        if (escaped < 0) return Decoded::malformed;
        *to++ = static_cast<char>(escaped);
        from += 3;
        // In a name such as `a%5B1%5D`, the next escape is too near to be worth a block.
        for (int i = 0; i < 4 && from != last && is_digit(*from); ++i) *to++ = *from++;
      } while (from != last && *from == '%' && to <= limit);
      return from != last && *from == stop ? Decoded::all : Decoded::some;
    };
    const auto is_special = [](Block block) {
      return (block == stop) | (block == '&') | (block == '%') | (block == '\0');
    };
    return decode_blocks(
        at, end, out, limit, is_special, [](Block block) { return with_spaces(block); }, decode_escapes);
  }
};

class FormEncoder {
 public:
  FormEncoder(std::string_view text, const FormExemptions& exemptions, Encoding& encoding)
      : source_(text.data()), end_(source_ + text.size()), exemptions_(exemptions), encoding_(encoding) {}

  char* form() {
    char* out = encoding_.begin(static_cast<std::size_t>(end_ - source_));
    const Encoding::Mark mark = encoding_.mark(out);
    *out++ = '{';
    const char* at = source_;
    for (bool more = at != end_; more; more = consume(at, '&')) {
      out = field(at, encoding_.room(out), mark);
      if (out == nullptr) return out;
    }
    // Servers build lists and records from repeated names, so then any change of order can change the meaning.
    if (!encoding_.sort_members(mark)) encoding_.restore_order(mark);
    return encoding_.close_members(encoding_.room(out), mark, [this](char* to, std::size_t offset) {
      const char* again = source_ + offset;
      return value(again, to);
    });
  }

 private:
  [[gnu::always_inline]] bool consume(const char*& at, char c) const {
    if (at == end_ || *at != c) return false;
    ++at;
    return true;
  }

  [[gnu::always_inline]] char* field(const char*& at, char* name, Encoding::Mark mark) {
    const char* const name_source = at;
    char* const name_end = text<'='>(at, name);
    if (name_end == nullptr || at == name_source) return nullptr;
    const std::string_view encoded_name(name, name_end);
    const char* const source = at;
    char* const out = value(at, name_end);
    if (out == nullptr) return out;
    const auto exemption = exemptions_.find(encoded_name);
    const bool exempt = exemption != exemptions_.end();
    if (exempt && exemption->second.ignored) return name;
    if (!encoding_.add_member(encoding_.offset(name), encoded_name.size(), out)) return nullptr;
    if (exempt && exemption->second.covers({name_end, out})) encoding_.leave_out_last_member();
    return encoding_.defer_if_huge(out, mark, static_cast<std::size_t>(source - source_),
                                   static_cast<std::size_t>(at - source));
  }

  [[gnu::always_inline]] char* value(const char*& at, char* out) {
    if (consume(at, '=')) return text<'&'>(at, out);
    *out = 'n';
    return out + 1;
  }

  template <char stop>
  [[gnu::always_inline]] char* text(const char*& at, char* out) {
    FormText<stop> source{at, end_};
    out = encoding_.put_text(out, source);
    at = source.at;
    return out;
  }

  const char* source_;
  const char* end_;
  const FormExemptions& exemptions_;
  Encoding& encoding_;
};

}  // namespace

std::optional<std::string_view> encode_form(std::string_view text, const FormExemptions& exemptions,
                                            Encoding& encoding) {
  if (text.size() > Encoding::longest_source || !has_only_form_characters(text)) return std::nullopt;
  const char* const end = FormEncoder(text, exemptions, encoding).form();
  return end != nullptr ? std::optional(encoding.since(0, end)) : std::nullopt;
}

}  // namespace idemproxy::identity
