#include "keys.hpp"

#include <boost/crc.hpp>

#include "idemproxy/core/text.hpp"

namespace idemproxy::store::redis {
namespace {

/// The hash tag, with its braces.
std::array<char, 4> tag_of(std::size_t bucket) {
  constexpr std::string_view digits = "0123456789abcdef";
  return {'{', digits[bucket >> 4U], digits[bucket & 15U], '}'};
}

}  // namespace

std::size_t slot_of_bucket(std::size_t bucket) {
  constexpr std::size_t slot_count = 16384;
  const auto tag = tag_of(bucket);
  boost::crc_xmodem_t checksum;
  checksum.process_bytes(&tag[1], 2);
  return checksum.checksum() % slot_count;
}

Keys::Keys(std::string_view name_space) : prefix_(concat("idem:", name_space, ':')) {}

void Keys::append_prefix(std::string& out, std::size_t bucket) const {
  const auto tag = tag_of(bucket);
  out.append(prefix_).append(tag.data(), tag.size());
}

void Keys::append_index(std::string& out, std::size_t bucket) const {
  append_prefix(out, bucket);
  out += "open";
}

std::string Keys::index(std::size_t bucket) const {
  std::string text;
  append_index(text, bucket);
  return text;
}

std::string Keys::marker(std::size_t bucket) const {
  std::string text;
  append_prefix(text, bucket);
  return text + "wait";
}

void Keys::append_name(std::string& out, Kind kind, const Id& id) const {
  append_prefix(out, bucket_of(id));
  append(out, static_cast<char>(kind), ':');
  id.append_hex(out);
}

std::string Keys::name(Kind kind, const Id& id) const {
  std::string text;
  append_name(text, kind, id);
  return text;
}

std::optional<Id> Keys::id_in(std::string_view name) { return Id::from_hex(name.substr(name.rfind(':') + 1)); }

}  // namespace idemproxy::store::redis
