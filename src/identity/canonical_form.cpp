#include "canonical_form.hpp"

namespace idemproxy::identity {
namespace {

/// Letters, digits and `!$%&'()*+,-./:=?@[]_~`. A semicolon is not among them, as some servers take it for a separator.
bool has_only_form_characters(std::string_view text) {
  const char* const end = text.data() + text.size();
  for (std::size_t i = 0; i < text.size(); i += block_size) {
    const Block block = load_block(&text[i], end);
    const Block ranges =
        ((block >= '$') & (block <= ':')) | ((block >= '?') & (block <= '[')) | ((block >= 'a') & (block <= 'z'));
    const Block singles = (block == '!') | (block == '=') | (block == ']') | (block == '_') | (block == '~');
    if (first_set(~(ranges | singles)) < std::min(block_size, text.size() - i)) return false;
  }
  return true;
}

inline Block with_spaces(Block block) { return block ^ ((block == '+') & ('+' ^ ' ')); }

class FormEncoder {
 public:
  FormEncoder(std::string_view text, const FormExemptions& exemptions, Encoding& out)
      : source_(text.data()), at_(source_), end_(source_ + text.size()), exemptions_(exemptions), out_(out) {}

  bool form() {
    out_.expect(static_cast<std::size_t>(end_ - at_));
    const Encoding::Mark mark = out_.open_members();
    for (bool more = at_ != end_; more; more = consume('&')) {
      if (!field(mark)) return false;
    }
    // Servers build lists and records from repeated names, so then any change of order can change the meaning.
    if (!out_.sort_members(mark)) out_.restore_order(mark);
    return out_.close_members(mark, [this](std::size_t offset) {
      at_ = source_ + offset;
      return value();
    });
  }

 private:
  bool consume(char c) {
    if (at_ == end_ || *at_ != c) return false;
    ++at_;
    return true;
  }

  [[gnu::flatten]] bool field(Encoding::Mark mark) {
    const std::size_t start = out_.size();
    const char* const name = at_;
    if (!text<'='>() || at_ == name) return false;
    const auto exemption = exemptions_.find(out_.since(start));
    const std::size_t value_start = out_.size();
    const char* const source = at_;
    if (!value()) return false;
    const bool exempt = exemption != exemptions_.end();
    if (exempt && exemption->second.ignored) {
      out_.truncate(start);
      return true;
    }
    if (!out_.add_member(start, value_start, exempt && exemption->second.covers(out_.since(value_start)))) return false;
    out_.defer_if_huge(mark, static_cast<std::size_t>(source - source_), static_cast<std::size_t>(at_ - source));
    return true;
  }

  bool value() {
    if (consume('=')) return text<'&'>();
    out_.put('n');
    return true;
  }

  /// Up to `stop`, an ampersand or the end.
  template <char stop>
  bool text() {
    return out_.put_text([this](char*& out, const char* limit) { return decode<stop>(out, limit); });
  }

  template <char stop>
  Decoded decode(char*& out, const char* limit) {
    const auto decode_escapes = [end = end_, limit](const char*& at, char*& to) {
      if (at == end || *at != '%') return Decoded::all;
      do {
        const int escaped = leading_escape({at, end});
        if (escaped < 0) return Decoded::malformed;
        *to++ = static_cast<char>(escaped);
        at += 3;
      } while (at != end && *at == '%' && to <= limit);
      return Decoded::some;
    };
    const auto is_special = [](Block block) {
      return (block == stop) | (block == '&') | (block == '%') | (block == '\0');
    };
    return decode_blocks(
        at_, end_, out, limit, is_special, [](Block block) { return with_spaces(block); }, decode_escapes);
  }

  const char* source_;
  const char* at_;
  const char* end_;
  const FormExemptions& exemptions_;
  Encoding& out_;
};

}  // namespace

bool encode_form(std::string_view text, const FormExemptions& exemptions, Encoding& out) {
  return text.size() <= Encoding::longest_source && has_only_form_characters(text) &&
         FormEncoder(text, exemptions, out).form();
}

}  // namespace idemproxy::identity
