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

/// The canonical bytes of a JSON text or a form, as docs/fingerprints.md lays them out.
///
/// Whatever grows long is replaced by its digest. So sorting an object never moves more than a kilobyte for a member,
/// however deep the nesting, and what is held at one time is little more than the members of the open objects.
class Encoding {
 public:
  // These are part of the stored format.
  static constexpr std::size_t longest_inline = 1024;
  static constexpr std::size_t longest_run = 8192;
  static constexpr std::size_t most_members = std::size_t{1} << 21U;
  static constexpr std::size_t longest_source = std::size_t{1} << 30U;

  /// Where an object or a form begins.
  struct Mark {
    std::uint32_t start;
    std::uint32_t first_member;
  };

  /// Where a name and its value lie, one after the other. It is one word, to be written and read back in one step.
  struct Member {
    std::uint64_t name_size : 15;
    std::uint64_t start : 32;
    std::uint64_t value_size : 15;
    std::uint64_t left_out : 1;
    /// In place of the value is its offset in the source.
    std::uint64_t deferred : 1;
  };

  struct Entry {
    std::uint64_t sort_key;
    Member member;
  };

  /// This thread's, emptied. Call `release` once its bytes are used.
  static Encoding& scratch();
  /// Gives back the memory that a large body took.
  void release();

  /// The bytes of a text that needs no decoding.
  static std::string of_text(std::string_view text);

  std::size_t size() const { return size_; }
  std::string_view since(std::size_t start) const { return {data_.get() + start, size_ - start}; }
  void truncate(std::size_t size) { size_ = size; }

  /// Where `count` bytes and two blocks more can be written. `commit` takes the end of those that were.
  [[gnu::always_inline]] char* room(std::size_t count) {
    if (capacity_ - size_ < count + 2 * block_size) [[unlikely]]
      grow(count + 2 * block_size);
    return data_.get() + size_;
  }
  void commit(const char* end) { size_ = static_cast<std::size_t>(end - data_.get()); }

  /// Makes room at once for an object from this much source, to save copying as it grows.
  void expect(std::size_t source_size) { room(std::min(source_size + source_size / 2, 2 * huge_object)); }

  [[gnu::always_inline]] void put(char tag) {
    char* const out = room(1);
    ++size_;
    *out = tag;
  }

  /// Adds the text that `decode(out, limit)` gives, which behaves as `JsonReader::decode_string`.
  template <class Decode>
  [[gnu::always_inline]] bool put_text(Decode decode) {
    char* const head = room(3 + longest_run);
    char* out = head + 1;
    const Decoded progress = decode(out, out + longest_run);
    const auto length = static_cast<std::size_t>(out - head) - 1;
    if (progress != Decoded::all || length >= 0x80) return put_long_text(decode, progress, length);
    size_ += 1 + length;
    *head = static_cast<char>(0x80 + length);
    return true;
  }

  /// Replaces all from `start` by a tag and its digest.
  void condense(std::size_t start, char tag);

  /// Ends a value other than a text or an object.
  [[gnu::always_inline]] void seal(std::size_t start) {
    if (size_ - start > longest_inline) condense(start, '#');
  }

  [[gnu::always_inline]] Mark open_members() {
    const Mark mark{static_cast<std::uint32_t>(size_), static_cast<std::uint32_t>(count_)};
    put('{');
    return mark;
  }

  /// Notes the member that was just written. False if there are too many.
  [[gnu::always_inline]] bool add_member(std::size_t start, std::size_t value_start, bool left_out) {
    if (count_ == entries_.size()) [[unlikely]] {
      if (count_ == most_members) return false;
      entries_.resize(count_ + entry_batch);
    }
    entries_[count_++].member = {value_start - start, start, size_ - value_start, left_out, false};
    return true;
  }

  /// In a huge object, forgets the short value of the last member, to be read again from the source once the order is
  /// known. A short value has no huge object in it, so nothing is read more than twice.
  void defer_if_huge(Mark mark, std::size_t source_offset, std::size_t source_size) {
    if (size_ - mark.start > huge_object && source_size <= longest_run) [[unlikely]]
      defer(source_offset);
  }

  /// Sorts the members by name. False if a name repeats: the members of that name are then no longer left out.
  bool sort_members(Mark mark);
  void restore_order(Mark mark);

  /// Writes the members in their present order. `reread(source_offset)` must write a deferred value again.
  template <class Reread>
  bool close_members(Mark mark, Reread reread);

 private:
  static constexpr std::size_t entry_batch = 256;
  static_assert(most_members % entry_batch == 0);
  static constexpr std::size_t huge_object = std::size_t{8} << 20U;

  template <class Decode>
  [[gnu::noinline]] bool put_long_text(Decode decode, Decoded progress, std::size_t length);
  template <class Reread>
  [[gnu::noinline]] bool close_long(Mark mark, Reread reread);
  void close_short(Mark mark);

  /// It may read and write two blocks, however few bytes are asked for: a fixed size needs no call.
  static void copy_member(char* out, const char* from, std::size_t count) {
    if (count > 2 * block_size) {
      std::memcpy(out, from, count);
      return;
    }
    std::array<Block, 2> blocks;
    std::memcpy(blocks.data(), from, sizeof blocks);
    std::memcpy(out, blocks.data(), sizeof blocks);
  }

  void grow(std::size_t count);
  void put_digest(char tag, Hasher& hasher);
  void defer(std::size_t source_offset);
  std::span<Entry> entries_since(Mark mark) {
    return {entries_.data() + mark.first_member, count_ - mark.first_member};
  }
  std::uint64_t sort_key(Member member, std::size_t offset) const;
  bool rank_few(std::span<Entry> entries) const;
  bool sort_from(std::span<Entry> entries, std::size_t offset);

  std::unique_ptr<char[]> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  /// The first `count_` are the members of the open objects.
  std::vector<Entry> entries_;
  std::size_t count_ = 0;
};

template <class Decode>
bool Encoding::put_long_text(Decode decode, Decoded progress, std::size_t length) {
  char* const head = data_.get() + size_;
  char* const piece = head + 1;
  if (progress == Decoded::all && length <= longest_inline) {
    std::memmove(head + 3, piece, length);
    head[0] = '"';
    head[1] = static_cast<char>(length >> 8U);
    head[2] = static_cast<char>(length);
    size_ += 3 + length;
    return true;
  }
  Hasher hasher(Domain::long_text);
  hasher.bytes({piece, length});
  while (progress == Decoded::some) {
    char* out = piece;
    progress = decode(out, piece + longest_run);
    hasher.bytes({piece, out});
  }
  put_digest('$', hasher);
  return progress == Decoded::all;
}

template <class Reread>
bool Encoding::close_members(Mark mark, Reread reread) {
  const std::size_t count = count_ - mark.first_member;
  if (size_ - mark.start >= longest_inline) {
    if (!close_long(mark, reread)) return false;
  } else if (count > 1 || (count == 1 && entries_[count_ - 1].member.left_out)) {
    close_short(mark);
  } else {
    put('}');
  }
  count_ = mark.first_member;
  return true;
}

template <class Reread>
bool Encoding::close_long(Mark mark, Reread reread) {
  // The new order is written after the old one, and hashed a run at a time.
  const std::size_t run = size_;
  const std::size_t last = count_;
  Hasher hasher(Domain::long_value);
  bool is_long = false;
  put('{');
  for (std::size_t i = mark.first_member; i < last; ++i) {
    constexpr std::size_t lookahead = 8;
    if (i + lookahead < last) __builtin_prefetch(data_.get() + entries_[i + lookahead].member.start);
    const Member member = entries_[i].member;
    if (member.left_out) continue;
    const std::size_t count = member.deferred ? member.name_size : member.name_size + member.value_size;
    char* const out = room(count);
    const char* const from = data_.get() + member.start;
    copy_member(out, from, count);
    size_ += count;
    if (member.deferred) {
      std::uint32_t source_offset = 0;
      std::memcpy(&source_offset, from + count, sizeof source_offset);
      if (!reread(source_offset)) return false;
    }
    if (size_ - run > longest_run) {
      hasher.bytes(since(run));
      size_ = run;
      is_long = true;
    }
  }
  put('}');
  const std::string_view rest = since(run);
  size_ = mark.start;
  if (is_long || rest.size() > longest_inline) {
    put_digest('#', hasher.bytes(rest));
  } else {
    std::memmove(data_.get() + size_, rest.data(), rest.size());
    size_ += rest.size();
  }
  return true;
}

}  // namespace idemproxy::identity
