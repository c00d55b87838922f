#include "encoding.hpp"

#include <algorithm>
#include <boost/sort/pdqsort/pdqsort.hpp>

namespace idemproxy::identity {
namespace {

constexpr std::size_t key_size = sizeof(std::uint64_t);

void sort_by_key(std::span<Encoding::Entry> entries) {
  boost::sort::pdqsort_branchless(entries.begin(), entries.end(),
                                  [](const auto& a, const auto& b) { return a.sort_key < b.sort_key; });
}

}  // namespace

Encoding& Encoding::scratch() {
  thread_local Encoding encoding;
  encoding.size_ = 0;
  encoding.count_ = 0;
  return encoding;
}

void Encoding::release() {
  constexpr std::size_t worth_keeping = std::size_t{512} * 1024;
  if (capacity_ + entries_.capacity() * sizeof(Entry) > worth_keeping) *this = Encoding();
}

std::string Encoding::of_text(std::string_view text) {
  Encoding encoding;
  encoding.put_text([&](char*& out, const char* limit) {
    const std::string_view piece = text.substr(0, static_cast<std::size_t>(limit - out));
    out += piece.copy(out, piece.size());
    text.remove_prefix(piece.size());
    return text.empty() ? Decoded::all : Decoded::some;
  });
  return std::string(encoding.since(0));
}

void Encoding::grow(std::size_t count) {
  capacity_ = std::max(2 * capacity_, size_ + count + longest_run);
  auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
  std::copy_n(data_.get(), size_, larger.get());
  data_ = std::move(larger);
}

void Encoding::put_digest(char tag, Hasher& hasher) {
  const Hasher::Digest digest = hasher.finish();
  put(tag);
  commit(std::ranges::copy(digest, room(digest.size())).out);
}

void Encoding::condense(std::size_t start, char tag) {
  Hasher hasher(Domain::long_value);
  hasher.bytes(since(start));
  size_ = start;
  put_digest(tag, hasher);
}

void Encoding::defer(std::size_t source_offset) {
  const auto offset = static_cast<std::uint32_t>(source_offset);
  Member& member = entries_[count_ - 1].member;
  if (member.value_size <= sizeof offset) return;
  member.deferred = true;
  size_ -= member.value_size;
  std::memcpy(data_.get() + size_, &offset, sizeof offset);
  size_ += sizeof offset;
}

bool Encoding::sort_members(Mark mark) {
  const std::span<Entry> entries = entries_since(mark);
  if (entries.size() < 2) return true;
  room(0);  // A sort key is read as a whole word.
  return rank_few(entries) || sort_from(entries, 0);
}

// Eight bytes of a name, which compare as one number. The first eight hold the name's length.
[[gnu::always_inline]] inline std::uint64_t Encoding::sort_key(Member member, std::size_t offset) const {
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, data_.get() + member.start + offset, key_size);
  const std::size_t beyond_name = key_size - std::min<std::size_t>(key_size, member.name_size - offset);
  return __builtin_bswap64(bytes) & (~std::uint64_t{0} << (8 * beyond_name));
}

// Most objects have a few names that soon differ. Counting the lesser ones places each without a branch to mispredict.
[[gnu::always_inline]] inline bool Encoding::rank_few(std::span<Entry> entries) const {
  if (entries.size() == 2) {
    const Member first = entries[0].member;
    const Member second = entries[1].member;
    const auto order = sort_key(first, 0) <=> sort_key(second, 0);
    entries[0].member = order > 0 ? second : first;
    entries[1].member = order > 0 ? first : second;
    return order != 0;
  }
  std::array<Entry, 12> few;
  const std::size_t count = entries.size();
  if (count > few.size()) return false;
  for (std::size_t i = 0; i < count; ++i) few[i] = {sort_key(entries[i].member, 0), entries[i].member};
  std::array<std::size_t, few.size()> ranks;
  std::size_t total = 0;
  for (std::size_t i = 0; i < count; ++i) {
    std::size_t rank = 0;
    for (std::size_t j = 0; j < count; ++j) rank += few[j].sort_key < few[i].sort_key ? 1 : 0;
    ranks[i] = rank;
    total += rank;
  }
  if (total != count * (count - 1) / 2) return false;  // Two keys are equal.
  for (std::size_t i = 0; i < count; ++i) entries[ranks[i]].member = few[i].member;
  return true;
}

bool Encoding::sort_from(std::span<Entry> entries, std::size_t offset) {
  for (Entry& entry : entries) entry.sort_key = sort_key(entry.member, offset);
  sort_by_key(entries);
  bool distinct = true;
  for (auto first = entries.begin(); first != entries.end();) {
    auto last = first + 1;
    while (last != entries.end() && last->sort_key == first->sort_key) ++last;
    if (last - first > 1 && first->member.name_size > offset + key_size) {
      distinct = sort_from({first, last}, offset + key_size) && distinct;
    } else if (last - first > 1) {
      distinct = false;
      std::for_each(first, last, [](Entry& entry) { entry.member.left_out = false; });
    }
    first = last;
  }
  return distinct;
}

void Encoding::close_short(Mark mark) {
  room(1);
  char* const data = data_.get();
  // The members are set aside in order and then written back, but for a long one, which moves straight to its place.
  std::array<char, longest_inline + 2 * block_size> aside;
  std::size_t aside_size = 0;
  std::string_view long_member;
  std::size_t before_long = 0;
  for (const Entry& entry : entries_since(mark)) {
    const Member member = entry.member;
    if (member.left_out) continue;
    const std::size_t count = member.name_size + member.value_size;
    if (count > 4 * block_size && long_member.empty()) {
      long_member = {data + member.start, count};
      before_long = aside_size;
    } else {
      copy_member(&aside[aside_size], data + member.start, count);
      aside_size += count;
    }
  }
  char* const first = data + mark.start + 1;
  if (!long_member.empty()) {
    std::memmove(first + before_long, long_member.data(), long_member.size());
    std::memcpy(first, aside.data(), before_long);
  }
  copy_member(first + before_long + long_member.size(), &aside[before_long], aside_size - before_long);
  first[aside_size + long_member.size()] = '}';
  size_ = mark.start + aside_size + long_member.size() + 2;
}

void Encoding::restore_order(Mark mark) {
  for (Entry& entry : entries_since(mark)) entry.sort_key = entry.member.start;
  sort_by_key(entries_since(mark));
}

}  // namespace idemproxy::identity
