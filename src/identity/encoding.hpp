#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hasher.hpp"
#include "scan.hpp"

namespace idemproxy::identity {

/// The canonical bytes of a JSON text or a form, as docs/identity-format.md lays them out.
///
/// Whatever grows long is replaced by its digest. So sorting an object never moves more than a kilobyte for a member,
/// however deep the nesting, and what is held at one time is little more than the members of the open objects.
///
/// The end of the bytes, `out`, is the caller's to hold, so that it stays in a register. Each call gives the new end,
/// or null on failure, and may move the bytes. Earlier places are therefore kept as offsets.
class Encoding {
 public:
  // These are part of the stored format.
  static constexpr std::size_t longest_inline = 1024;
  static constexpr std::size_t longest_run = 8192;
  static constexpr std::size_t most_members = std::size_t{1} << 21U;
  static constexpr std::size_t longest_source = std::size_t{1} << 30U;

  /// Where an object or a form begins.
  struct Mark {
    std::size_t start;
    std::size_t first_member;
  };

  /// Where a name and its value lie, one after the other. It is one word, to be written and read back in one step.
  struct Member {
    std::uint64_t start : 32;
    std::uint64_t name_size : 15;
    std::uint64_t left_out : 1;
    /// In place of the value is its offset in the source.
    std::uint64_t deferred : 1;
    std::uint64_t size : 15;
  };

  struct Entry {
    std::uint64_t sort_key;
    Member member;
  };

  /// This thread's. Call `release` once its bytes are used.
  static Encoding& scratch();
  /// Gives back the memory that a large body took.
  void release();

  /// The bytes of a text that needs no decoding.
  static std::string of_text(std::string_view text);

  /// Empties it. It makes room at once for an object from this much source, to save copying as it grows.
  char* begin(std::size_t source_size = 0);

  std::size_t offset(const char* out) const { return static_cast<std::size_t>(out - data_.get()); }
  char* at(std::size_t offset) const { return data_.get() + offset; }
  std::string_view since(std::size_t start, const char* out) const { return {at(start), out}; }

  /// Makes room for `count` bytes, and beyond them for two texts and a few tags. Call it before each member or element.
  [[gnu::always_inline]] char* room(char* out, std::size_t count = 0) {
    if (limit_ - out < static_cast<std::ptrdiff_t>(count)) [[unlikely]]
      return grow(out, count);
    return out;
  }

  /// Adds the text that `source.decode(out, limit)` gives, which behaves as `JsonReader::decode`.
  template <class Source>
  [[gnu::always_inline]] char* put_text(char* out, Source& source) {
    char* end = out + 1;
    const Decoded progress = source.decode(end, end + longest_run);
    const auto length = static_cast<std::size_t>(end - out) - 1;
    if (progress == Decoded::all && length < 0x80) [[likely]] {
      *out = static_cast<char>(0x80 + length);
      return end;
    }
    // Only a copy has its address taken, so that the source stays in registers.
    Source copy = source;
    end = put_long_text(out, copy, progress, length);
    source = copy;
    return end;
  }

  /// Replaces the bytes by a tag and their digest.
  static char* condense(char* start, const char* out, char tag);

  /// Ends a value other than a text or an object.
  [[gnu::always_inline]] static char* seal(char* start, char* out) {
    return static_cast<std::size_t>(out - start) > longest_inline ? condense(start, out, '#') : out;
  }

  /// Where an object's opening brace is about to be written.
  Mark mark(const char* out) const { return {offset(out), count_}; }

  /// Notes the member that was just written. False if there are too many.
  [[gnu::always_inline]] bool add_member(std::size_t start, std::size_t name_size, const char* out) {
    if (count_ == entries_.size() && !add_entries()) [[unlikely]]
      return false;
    entries_[count_++].member = {.start = start, .name_size = name_size, .size = offset(out) - start};
    return true;
  }
  void leave_out_last_member() { entries_[count_ - 1].member.left_out = true; }

  /// In a huge object, forgets the short value of the last member, to be read again from the source once the order is
  /// known. A short value has no huge object in it, so nothing is read more than twice.
  [[gnu::always_inline]] char* defer_if_huge(char* out, Mark mark, std::size_t source_offset, std::size_t source_size) {
    if (offset(out) - mark.start > huge_object && source_size <= longest_run) [[unlikely]]
      return defer(out, source_offset);
    return out;
  }

  /// Sorts the members by name. False if a name repeats: the members of that name are then no longer left out.
  bool sort_members(Mark mark);
  void restore_order(Mark mark);

  /// Writes the members in their present order. `reread(out, source_offset)` must write a deferred value again.
  template <class Reread>
  char* close_members(char* out, Mark mark, Reread reread);

 private:
  static constexpr std::size_t huge_object = std::size_t{8} << 20U;
  static constexpr std::size_t slack = longest_run + 2 * longest_inline;

  template <class Source>
  [[gnu::noinline]] static char* put_long_text(char* out, Source& source, Decoded progress, std::size_t length);
  template <class Reread>
  [[gnu::noinline]] char* close_long(char* out, Mark mark, Reread reread);
  char* close_short(Mark mark);

  /// It may read and write two blocks, however few bytes are asked for: a fixed size needs no call.
  [[gnu::always_inline]] static char* copy_member(char* out, const char* from, std::size_t count) {
    if (count > 2 * block_size) [[unlikely]]
      return std::copy_n(from, count, out);
    const Block first = load_block(from);
    const Block second = load_block(from + block_size);
    store_block(out, first);
    store_block(out + block_size, second);
    return out + count;
  }

  static char* put_digest(char* out, char tag, Hasher& hasher);
  char* grow(const char* out, std::size_t count);
  bool add_entries();
  char* defer(char* out, std::size_t source_offset);
  std::span<Entry> entries_since(Mark mark) {
    return {entries_.data() + mark.first_member, count_ - mark.first_member};
  }
  std::uint64_t sort_key(Member member, std::size_t offset) const;
  bool sort_few(std::span<Entry> entries) const;
  bool sort_from(std::span<Entry> entries, std::size_t offset);

  std::unique_ptr<char[]> data_;
  /// There is `slack` beyond it.
  char* limit_ = nullptr;
  /// The first `count_` are the members of the open objects.
  std::vector<Entry> entries_;
  std::size_t count_ = 0;
};

template <class Source>
char* Encoding::put_long_text(char* out, Source& source, Decoded progress, std::size_t length) {
  char* const piece = out + 1;
  if (progress == Decoded::all && length <= longest_inline) {
    std::memmove(out + 3, piece, length);
    out[0] = '"';
    out[1] = static_cast<char>(length >> 8U);
    out[2] = static_cast<char>(length);
    return out + 3 + length;
  }
  Hasher hasher(Domain::long_text);
  hasher.bytes({piece, length});
  while (progress == Decoded::some) {
    char* end = piece;
    progress = source.decode(end, piece + longest_run);
    hasher.bytes({piece, end});
  }
  return progress == Decoded::all ? put_digest(out, '$', hasher) : nullptr;
}

template <class Reread>
char* Encoding::close_members(char* out, Mark mark, Reread reread) {
  out = offset(out) - mark.start < longest_inline ? close_short(mark) : close_long(out, mark, reread);
  count_ = mark.first_member;
  return out;
}

template <class Reread>
char* Encoding::close_long(char* out, Mark mark, Reread reread) {
  // The new order is written after the old one, and hashed a run at a time.
  const std::size_t run = offset(out);
  const std::size_t last = count_;
  Hasher hasher(Domain::long_value);
  bool is_long = false;
  out = room(out);
  *out++ = '{';
  for (std::size_t i = mark.first_member; i < last; ++i) {
    constexpr std::size_t lookahead = 8;
    if (i + lookahead < last) __builtin_prefetch(at(entries_[i + lookahead].member.start));
    const Member member = entries_[i].member;
    if (member.left_out) continue;
    out = room(out);
    out = copy_member(out, at(member.start), member.deferred ? member.name_size : member.size);
    if (member.deferred) {
      std::uint32_t source_offset = 0;
      std::memcpy(&source_offset, at(member.start) + member.name_size, sizeof source_offset);
      out = reread(out, source_offset);
      if (out == nullptr) return out;
    }
    if (offset(out) - run > longest_run) {
      hasher.bytes(since(run, out));
      out = at(run);
      is_long = true;
    }
  }
  *out++ = '}';
  const std::string_view rest = since(run, out);
  if (is_long || rest.size() > longest_inline) return put_digest(at(mark.start), '#', hasher.bytes(rest));
  return std::ranges::copy(rest, at(mark.start)).out;
}

}  // namespace idemproxy::identity
