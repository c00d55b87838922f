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

/// How far the reading and the writing have come. It goes in and out of calls in two registers.
struct Place {
  const char* in;
  /// Null on failure.
  char* out;
};

class JsonEncoder {
 public:
  JsonEncoder(std::string_view text, Encoding& encoding)
      : source_(text.data()), end_(source_ + text.size()), encoding_(encoding) {}

  char* document(const JsonExemptions* exemptions) {
    JsonReader reader(std::string_view(source_, end_));
    char* const out = value(reader, encoding_.begin(), exemptions);
    return reader.at_end() ? out : nullptr;
  }

 private:
  static constexpr int deepest = 512;

  [[gnu::always_inline]] char* value(JsonReader& reader, char* out, const JsonExemptions* exemptions) {
    const char first = reader.peek();
    const char* const in = reader.position();
    Place after{};
    switch (first) {
      case '"': reader.seek(in + 1); return encoding_.put_text(out, reader);
      case 't': return word(reader, out, "true");
      case 'f': return word(reader, out, "false");
      case 'n': return word(reader, out, "null");
      case '{': after = object({in + 1, out}, exemptions); break;
      case '[': after = array({in + 1, out}, exemptions); break;
      default: after = number({in, out});
    }
    reader.seek(after.in);
    return after.out;
  }

  [[gnu::always_inline]] static char* word(JsonReader& reader, char* out, std::string_view spelling) {
    *out = spelling[0];
    return reader.consume_word(spelling) ? out + 1 : nullptr;
  }

  [[gnu::always_inline]] char* copy_digits(char* out, std::string_view digits) const {
    if (digits.size() > block_size || static_cast<std::size_t>(end_ - digits.data()) < block_size) [[unlikely]]
      return std::ranges::copy(digits, out).out;
    store_block(out, load_block(std::to_address(digits.begin())));
    return out + digits.size();
  }

  Place number(Place place) {
    JsonReader reader(place.in, end_);
    JsonNumber decimal;
    if (!reader.read_number(decimal)) return {place.in, nullptr};
    reduce(decimal);
    char* const start = encoding_.room(place.out, decimal.whole.size() + decimal.fraction.size());
    *start = decimal.negative ? '-' : '+';
    char* out = copy_digits(start + 1, decimal.whole);
    if (!decimal.fraction.empty()) out = copy_digits(out, decimal.fraction);
    if (decimal.exponent != 0) {
      *out++ = 'e';
      const auto doubled = static_cast<std::uint64_t>(decimal.exponent) * 2;
      out = write_varint(out, decimal.exponent < 0 ? ~doubled : doubled);
    }
    return {reader.position(), Encoding::seal(start, out)};
  }

  /// From after its bracket.
  Place array(Place place, const JsonExemptions* exemptions) {
    const Place failure{end_, nullptr};
    if (++depth_ > deepest) return failure;
    JsonReader reader(place.in, end_);
    const std::size_t start = encoding_.offset(place.out);
    char* out = place.out;
    *out++ = '[';
    if (!reader.consume(']')) {
      std::size_t index = 0;
      do {
        const JsonExemptions* const inner = exemptions != nullptr ? exemptions->of_element(index++) : nullptr;
        const std::size_t element = encoding_.offset(out);
        out = value(reader, encoding_.room(out), inner);
        if (out == nullptr) return failure;
        if (inner != nullptr && inner->ignored) {
          // It keeps its place, or the elements after it would pass for others.
          out = encoding_.at(element);
          *out++ = '_';
        }
        if (encoding_.offset(out) - start > Encoding::longest_run)
          out = Encoding::condense(encoding_.at(start), out, '&');
      } while (reader.consume(','));
      if (!reader.consume(']')) return failure;
    }
    out = encoding_.room(out);
    *out++ = ']';
    --depth_;
    return {reader.position(), Encoding::seal(encoding_.at(start), out)};
  }

  /// From after its brace.
  Place object(Place place, const JsonExemptions* exemptions) {
    const Place failure{end_, nullptr};
    if (++depth_ > deepest) return failure;
    JsonReader reader(place.in, end_);
    char* out = place.out;
    const Encoding::Mark mark = encoding_.mark(out);
    *out++ = '{';
    if (!reader.consume('}')) {
      do {
        out = member(reader, encoding_.room(out), mark, exemptions);
        if (out == nullptr) return failure;
      } while (reader.consume(','));
      if (!reader.consume('}')) return failure;
    }
    if (!encoding_.sort_members(mark)) return failure;
    out = encoding_.close_members(encoding_.room(out), mark, [this](char* to, std::size_t offset) {
      JsonReader again(source_ + offset, end_);
      return value(again, to, nullptr);
    });
    --depth_;
    return {reader.position(), out};
  }

  [[gnu::always_inline]] char* member(JsonReader& reader, char* name, Encoding::Mark mark,
                                      const JsonExemptions* exemptions) {
    char* out = reader.consume('"') ? encoding_.put_text(name, reader) : nullptr;
    if (out == nullptr || !reader.consume(':')) return nullptr;
    const std::size_t start = encoding_.offset(name);
    const auto name_size = static_cast<std::size_t>(out - name);
    const JsonExemptions* const inner = exemptions != nullptr ? exemptions->of_member({name, name_size}) : nullptr;
    const char* const source = reader.position();
    out = value(reader, out, inner);
    // A member that is left out is still noted, so that a repeat of its name is seen.
    if (out == nullptr || !encoding_.add_member(start, name_size, out)) return nullptr;
    if (inner == nullptr) {
      return encoding_.defer_if_huge(out, mark, static_cast<std::size_t>(source - source_),
                                     static_cast<std::size_t>(reader.position() - source));
    }
    if (inner->covers(encoding_.since(start + name_size, out))) encoding_.leave_out_last_member();
    return out;
  }

  const char* source_;
  const char* end_;
  Encoding& encoding_;
  int depth_ = 0;
};

}  // namespace

std::optional<std::string_view> encode_json(std::string_view text, const JsonExemptions* exemptions,
                                            Encoding& encoding) {
  if (text.size() > Encoding::longest_source) return std::nullopt;
  const char* const end = JsonEncoder(text, encoding).document(exemptions);
  return end != nullptr ? std::optional(encoding.since(0, end)) : std::nullopt;
}

}  // namespace idemproxy::identity
