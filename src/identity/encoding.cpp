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

struct PlainText {
  std::string_view rest;

  Decoded decode(char*& out, const char* limit) {
    const std::size_t count = rest.copy(out, static_cast<std::size_t>(limit - out));
    out += count;
    rest.remove_prefix(count);
    return rest.empty() ? Decoded::all : Decoded::some;
  }
};

}  // namespace

Encoding& Encoding::scratch() {
  thread_local Encoding encoding;
  return encoding;
}

void Encoding::release() {
  constexpr std::size_t worth_keeping = std::size_t{512} * 1024;
  if (offset(limit_) + entries_.capacity() * sizeof(Entry) > worth_keeping) *this = Encoding();
}

std::string Encoding::of_text(std::string_view text) {
  Encoding encoding;
  PlainText source{text};
  return std::string(encoding.since(0, encoding.put_text(encoding.begin(), source)));
}

char* Encoding::begin(std::size_t source_size) {
  count_ = 0;
  return room(at(0), 1 + std::min(source_size + source_size / 2, 2 * huge_object));
}

char* Encoding::grow(const char* out, std::size_t count) {
  const std::size_t size = offset(out);
  const std::size_t limit = std::max(2 * offset(limit_), size + count + longest_run);
  auto larger = std::make_unique_for_overwrite<char[]>(limit + slack);
  std::copy_n(data_.get(), size, larger.get());
  data_ = std::move(larger);
  limit_ = at(limit);
  return at(size);
}

bool Encoding::add_entries() {
  constexpr std::size_t batch = 256;
  static_assert(most_members % batch == 0);
  if (entries_.size() == most_members) return false;
  entries_.resize(entries_.size() + batch);
  return true;
}

char* Encoding::put_digest(char* out, char tag, Hasher& hasher) {
  *out++ = tag;
  return std::ranges::copy(hasher.finish(), out).out;
}

char* Encoding::condense(char* start, const char* out, char tag) {
  Hasher hasher(Domain::long_value);
  return put_digest(start, tag, hasher.bytes({start, out}));
}

char* Encoding::defer(char* out, std::size_t source_offset) {
  const auto place = static_cast<std::uint32_t>(source_offset);
  Member& member = entries_[count_ - 1].member;
  char* const value = at(member.start) + member.name_size;
  if (out <= value + sizeof place) return out;
  member.deferred = true;
  std::memcpy(value, &place, sizeof place);
  return value + sizeof place;
}

bool Encoding::sort_members(Mark mark) {
  const std::span<Entry> entries = entries_since(mark);
  return sort_few(entries) || sort_from(entries, 0);
}

// Eight bytes of a name, which compare as one number. The first eight hold the name's length.
[[gnu::always_inline]] inline std::uint64_t Encoding::sort_key(Member member, std::size_t offset) const {
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, data_.get() + member.start + offset, key_size);
  const std::size_t beyond_name = key_size - std::min<std::size_t>(key_size, member.name_size - offset);
  return __builtin_bswap64(bytes) & (~std::uint64_t{0} << (8 * beyond_name));
}

// Most objects have a few names that soon differ. False for all others.
[[gnu::always_inline]] inline bool Encoding::sort_few(std::span<Entry> entries) const {
  constexpr std::size_t few = 16;
  if (entries.size() > few) return false;
  bool distinct = true;
  for (Entry& next : entries) {
    const Entry entry{sort_key(next.member, 0), next.member};
    Entry* place = &next;
    for (; place != entries.data() && place[-1].sort_key >= entry.sort_key; --place) {
      distinct &= place[-1].sort_key != entry.sort_key;
      place->sort_key = place[-1].sort_key;
      place->member = place[-1].member;
    }
    place->sort_key = entry.sort_key;
    place->member = entry.member;
  }
  return distinct;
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

char* Encoding::close_short(Mark mark) {
  // The members are set aside in order and then written back, but for a long one, which moves straight to its place.
  std::array<char, longest_inline + 2 * block_size> aside;
  char* aside_end = aside.data();
  const char* after_long = aside.data();
  std::string_view long_member;
  const char* const data = data_.get();
  for (const Entry& entry : entries_since(mark)) {
    const Member member = entry.member;
    if (member.left_out) continue;
    if (member.size > 4 * block_size && long_member.empty()) [[unlikely]] {
      long_member = {data + member.start, member.size};
      after_long = aside_end;
    } else {
      aside_end = copy_member(aside_end, data + member.start, member.size);
    }
  }
  char* out = at(mark.start + 1);
  if (!long_member.empty()) {
    const std::string_view before_long(aside.data(), after_long);
    std::memmove(out + before_long.size(), long_member.data(), long_member.size());
    out = std::ranges::copy(before_long, out).out + long_member.size();
  }
  out = copy_member(out, after_long, static_cast<std::size_t>(aside_end - after_long));
  *out = '}';
  return out + 1;
}

void Encoding::restore_order(Mark mark) {
  for (Entry& entry : entries_since(mark)) entry.sort_key = entry.member.start;
  sort_by_key(entries_since(mark));
}

}  // namespace idemproxy::identity
