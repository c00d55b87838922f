#include "canonical_json.hpp"

#include <algorithm>

#include "json_reader.hpp"

namespace idemproxy::identity {
namespace {

/// Leaves the fewest digits that give the same decimal, and moves the point to their end.
[[gnu::always_inline]] inline void reduce(JsonNumber& number) {
  while (number.fraction.ends_with('0')) number.fraction.remove_suffix(1);
  number.exponent -= static_cast<std::int64_t>(number.fraction.size());
  if (number.whole[0] == '0') {
    number.whole.remove_prefix(1);
    while (number.fraction.starts_with('0')) number.fraction.remove_prefix(1);
    if (number.fraction.empty()) number.exponent = 0;
  } else if (number.fraction.empty()) {
    for (; number.whole.ends_with('0'); number.whole.remove_suffix(1)) ++number.exponent;
  }
}

class JsonEncoder {
 public:
  JsonEncoder(std::string_view text, Encoding& out) : source_(text.data()), reader_(text), out_(out) {}

  bool document(const JsonExemptions* exemptions) { return value(exemptions) && reader_.at_end(); }

 private:
  static constexpr int deepest = 512;

  [[gnu::always_inline]] bool value(const JsonExemptions* exemptions) {
    switch (reader_.peek()) {
      case '"': return string();
      case '{': return object(exemptions);
      case '[': return array(exemptions);
      case 't': return word("true");
      case 'f': return word("false");
      case 'n': return word("null");
      default: return number();
    }
  }

  bool word(std::string_view spelling) {
    out_.put(spelling[0]);
    return reader_.consume_word(spelling);
  }

  [[gnu::always_inline]] bool string() {
    return reader_.consume('"') && out_.put_text([this](char*& out, const char* limit) __attribute__((always_inline)) {
      return reader_.decode_string(out, limit);
    });
  }

  char* copy_digits(char* out, std::string_view digits) const {
    for (std::size_t i = 0; i < digits.size(); i += block_size) {
      store_block(out + i, load_block(&digits[i], reader_.end()));
    }
    return out + digits.size();
  }

  bool number() {
    JsonNumber decimal;
    JsonReader reader = reader_;  // A copy stays in registers.
    if (!reader.read_number(decimal)) return false;
    reader_.seek(reader.position());
    reduce(decimal);
    const std::size_t start = out_.size();
    char* out = out_.room(decimal.whole.size() + decimal.fraction.size() + 2 + max_varint_size);
    *out++ = decimal.negative ? '-' : '+';
    out = copy_digits(copy_digits(out, decimal.whole), decimal.fraction);
    if (decimal.exponent != 0) {
      *out++ = 'e';
      const auto doubled = static_cast<std::uint64_t>(decimal.exponent) * 2;
      out = write_varint(out, decimal.exponent < 0 ? ~doubled : doubled);
    }
    out_.commit(out);
    out_.seal(start);
    return true;
  }

  bool array(const JsonExemptions* exemptions) {
    if (++depth_ > deepest || !reader_.consume('[')) return false;
    const std::size_t start = out_.size();
    out_.put('[');
    if (!reader_.consume(']')) {
      std::size_t index = 0;
      do {
        const JsonExemptions* const inner = exemptions != nullptr ? exemptions->of_element(index++) : nullptr;
        const std::size_t element = out_.size();
        if (!value(inner)) return false;
        if (inner != nullptr && inner->ignored) {
          // It keeps its place, or the elements after it would pass for others.
          out_.truncate(element);
          out_.put('_');
        }
        if (out_.size() - start > Encoding::longest_run) out_.condense(start, '&');
      } while (reader_.consume(','));
      if (!reader_.consume(']')) return false;
    }
    out_.put(']');
    out_.seal(start);
    --depth_;
    return true;
  }

  bool object(const JsonExemptions* exemptions) {
    if (++depth_ > deepest || !reader_.consume('{')) return false;
    const Encoding::Mark mark = out_.open_members();
    if (!reader_.consume('}')) {
      do {
        if (!member(mark, exemptions)) return false;
      } while (reader_.consume(','));
      if (!reader_.consume('}')) return false;
    }
    if (!out_.sort_members(mark)) return false;
    if (!out_.close_members(mark, [this](std::size_t offset) { return reread(offset); })) return false;
    --depth_;
    return true;
  }

  [[gnu::always_inline]] bool member(Encoding::Mark mark, const JsonExemptions* exemptions) {
    const std::size_t start = out_.size();
    if (!string() || !reader_.consume(':')) return false;
    const JsonExemptions* const inner = exemptions != nullptr ? exemptions->of_member(out_.since(start)) : nullptr;
    const std::size_t value_start = out_.size();
    const char* const source = reader_.position();
    if (!value(inner)) return false;
    // A member that is left out is still noted, so that a repeat of its name is seen.
    if (!out_.add_member(start, value_start, inner != nullptr && inner->covers(out_.since(value_start)))) return false;
    if (inner == nullptr) {
      out_.defer_if_huge(mark, static_cast<std::size_t>(source - source_),
                         static_cast<std::size_t>(reader_.position() - source));
    }
    return true;
  }

  [[gnu::noinline]] bool reread(std::size_t offset) {
    const char* const resume = reader_.position();
    reader_.seek(source_ + offset);
    const bool read = value(nullptr);
    reader_.seek(resume);
    return read;
  }

  const char* source_;
  JsonReader reader_;
  Encoding& out_;
  int depth_ = 0;
};

}  // namespace

bool encode_json(std::string_view text, const JsonExemptions* exemptions, Encoding& out) {
  return text.size() <= Encoding::longest_source && JsonEncoder(text, out).document(exemptions);
}

}  // namespace idemproxy::identity
