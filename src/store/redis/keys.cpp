#include "keys.hpp"

#include <boost/crc.hpp>

#include "idemproxy/core/text.hpp"

namespace idemproxy::store::redis {
namespace {

std::string tag_of(std::size_t bucket) {
  Id id;
  id.bytes[0] = static_cast<unsigned char>(bucket);
  return id.hex().substr(0, 2);
}

}  // namespace

std::size_t slot_of_bucket(std::size_t bucket) {
  constexpr std::size_t slot_count = 16384;
  const std::string tag = tag_of(bucket);
  boost::crc_xmodem_t checksum;
  checksum.process_bytes(tag.data(), tag.size());
  return checksum.checksum() % slot_count;
}

Keys::Keys(std::string_view name_space) {
  for (std::size_t bucket = 0; bucket < bucket_count; ++bucket) {
    prefixes_[bucket] = concat("idem:", name_space, ":{", tag_of(bucket), '}');
    indexes_[bucket] = prefixes_[bucket] + "open";
  }
}

void Keys::append_name(std::string& out, Kind kind, const Id& id) const {
  append(out, prefixes_[bucket_of(id)], static_cast<char>(kind), ':');
  id.append_hex(out);
}

std::string Keys::name(Kind kind, const Id& id) const {
  std::string text;
  append_name(text, kind, id);
  return text;
}

std::optional<Id> Keys::id_in(std::string_view name) { return Id::from_hex(name.substr(name.rfind(':') + 1)); }

}  // namespace idemproxy::store::redis
