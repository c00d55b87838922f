#include "encoding.hpp"

#include <algorithm>
#include <boost/sort/pdqsort/pdqsort.hpp>

namespace idemproxy::identity {

Encoding& Encoding::scratch() {
  thread_local Encoding encoding;
  encoding.size_ = 0;
  encoding.members_.clear();
  return encoding;
}

void Encoding::release() {
  constexpr std::size_t worth_keeping = std::size_t{512} * 1024;
  if (capacity_ + members_.capacity() * sizeof(Member) > worth_keeping) *this = Encoding();
}

std::string Encoding::of_text(std::string_view text) {
  Encoding encoding;
  encoding.put_text([&](char*& out, const char* limit) {
    const std::string_view piece = text.substr(0, static_cast<std::size_t>(limit - out));
    out = std::ranges::copy(piece, out).out;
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
  Member& member = members_.back();
  if (member.value_size <= sizeof offset) return;
  member.deferred = true;
  size_ -= member.value_size;
  std::memcpy(data_.get() + size_, &offset, sizeof offset);
  size_ += sizeof offset;
}

bool Encoding::sort_members(Mark mark) {
  const std::span<Member> members = std::span(members_).subspan(mark.first_member);
  if (members.size() < 2) return true;
  room(0);  // A sort key is read as a whole word.
  return sort_from(members, 0);
}

// Sorts by eight bytes of the name at a time, which compare as one number. The first eight hold the name's length.
bool Encoding::sort_from(std::span<Member> members, std::size_t offset) {
  constexpr std::size_t word = sizeof(std::uint64_t);
  for (Member& member : members) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, data_.get() + member.start + offset, word);
    const std::size_t beyond_name = word - std::min(word, member.name_size - offset);
    member.sort_key = __builtin_bswap64(bytes) & (~std::uint64_t{0} << (8 * beyond_name));
  }
  boost::sort::pdqsort_branchless(members.begin(), members.end(),
                                  [](const Member& a, const Member& b) { return a.sort_key < b.sort_key; });
  bool distinct = true;
  for (auto first = members.begin(); first != members.end();) {
    auto last = first + 1;
    while (last != members.end() && last->sort_key == first->sort_key) ++last;
    if (last - first > 1 && first->name_size > offset + word) {
      distinct = sort_from({first, last}, offset + word) && distinct;
    } else if (last - first > 1) {
      distinct = false;
      std::for_each(first, last, [](Member& member) { member.left_out = false; });
    }
    first = last;
  }
  return distinct;
}

void Encoding::restore_order(Mark mark) {
  const std::span<Member> members = std::span(members_).subspan(mark.first_member);
  boost::sort::pdqsort_branchless(members.begin(), members.end(),
                                  [](const Member& a, const Member& b) { return a.start < b.start; });
}

}  // namespace idemproxy::identity
