#include "idemproxy/engine/codec.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "cipher.hpp"
#include "idemproxy/core/bytes.hpp"
#include "idemproxy/core/text.hpp"
#include "idemproxy/store/store.hpp"
#include "wire.hpp"

namespace idemproxy::engine {

namespace {

constexpr char format_version = 1;
constexpr char open_mark = 'O';
constexpr char completed_mark = 'C';
constexpr char response_mark = 'R';
constexpr std::size_t checksum_size = 4;
constexpr std::size_t room_for_small_fields = 256;
constexpr int highest_status = 999;

template <class Wire, class AnyRecord>
void public_part(Wire& wire, AnyRecord& record) {
  wire.id(record.attempt);
  wire.number(record.state, State::completed);
  wire.number(record.cause, Cause::verdict);
  wire.id(record.proof);
  wire.id(record.fingerprint.exact.digest);
  wire.id(record.fingerprint.exact.salt);
  wire.id(record.fingerprint.meaning->target);
  wire.id(record.fingerprint.meaning->body);
  wire.text(record.method);
  wire.time(record.started_at);
  wire.number(record.status, highest_status);
  wire.number(record.keeping, Keeping::apart);
  if (record.keeping == Keeping::apart) {
    wire.id(record.response_id);
    wire.number(record.response_size);
  }
  if (record.state != State::completed) {
    wire.text(record.route);
    wire.time(record.lease);
    wire.time(record.retention.ttl);
    wire.time(record.retention.remember);
    wire.time(record.retention.unknown_ttl);
    wire.count(record.earlier, most_earlier_attempts);
    for (auto& earlier : record.earlier) {
      wire.id(earlier.attempt);
      wire.number(earlier.cause, Cause::verdict);
      wire.time(earlier.started_at);
    }
  }
}

template <class Wire, class AnyResponse>
void response_part(Wire& wire, AnyResponse& response) {
  wire.number(response.status, highest_status);
  wire.number(response.gzip_negotiated);
  wire.number(response.allows_origin);
  wire.text(response.reason);
  wire.text(response.headers);
  wire.text(response.body);
  wire.text(response.trailers);
}

template <class Wire, class AnyRecord, class AnyResponse>
void private_part(Wire& wire, AnyRecord& record, AnyResponse* inside) {
  wire.text(record.key);
  wire.text(record.path);
  wire.text(record.location);
  wire.text(record.external_id);
  if (record.keeping == Keeping::inside && inside != nullptr) response_part(wire, *inside);
}

std::uint32_t checksum_of(std::string_view bytes) {
  return static_cast<std::uint32_t>(XXH3_64bits(bytes.data(), bytes.size()));
}

/// Ends a value with its private part, sealed if there is a cipher, and the checksum.
template <class Write>
void finish_value(std::string& out, const Id& id, Cipher* cipher, const Write& write_private) {
  WireWriter wire(out);
  wire.number(cipher != nullptr);
  const std::size_t start = out.size();
  write_private(wire);
  if (cipher != nullptr) cipher->seal(id, out, start);
  append_big_endian(out, checksum_of(out), checksum_size);
}

/// The value without its checksum and stamp, or nothing if it is damaged or of another version.
std::optional<std::string_view> checked(std::string_view stored) {
  if (stored.size() < 2 + checksum_size + store::stamp_size || stored[0] != format_version) return std::nullopt;
  const std::string_view value = stored.substr(0, stored.size() - checksum_size - store::stamp_size);
  if (checksum_of(value) != read_big_endian(stored.substr(value.size(), checksum_size))) return std::nullopt;
  return value;
}

/// `wire` has read the public part of `value`.
template <class Read>
bool read_private(WireReader& wire, std::string_view value, const Id& id, Cipher* cipher, const Read& read) {
  bool sealed = false;
  wire.number(sealed);
  std::optional<std::string> opened;
  if (sealed) {
    if (cipher != nullptr) opened = cipher->open(id, value, value.size() - wire.rest().size());
    if (!opened) return false;
    wire = WireReader(*opened);
  }
  read();
  return !wire.failed() && wire.rest().empty();
}

}  // namespace

Codec::Codec(const std::vector<EncryptionKey>& keys)
    : cipher_(keys.empty() ? nullptr : std::make_unique<Cipher>(keys)) {}

Codec::Codec(Codec&&) noexcept = default;
Codec& Codec::operator=(Codec&&) noexcept = default;
Codec::~Codec() = default;

std::string Codec::fence(const Id& attempt) { return concat(format_version, open_mark, attempt.view()); }

std::string Codec::encode(const Id& reference, const Record& record, const StoredResponse* inside) const {
  std::string out;
  out.reserve(room_for_small_fields + record.key.size() + record.path.size() +
              (inside != nullptr ? inside->size() : 0));
  append(out, format_version, record.state == State::completed ? completed_mark : open_mark);
  WireWriter wire(out);
  public_part(wire, record);
  finish_value(out, reference, cipher_.get(), [&](WireWriter& secret) { private_part(secret, record, inside); });
  return out;
}

std::optional<Record> Codec::decode(const Id& reference, std::string_view stored) const {
  const std::optional<std::string_view> value = checked(stored);
  if (!value || ((*value)[1] != open_mark && (*value)[1] != completed_mark)) return std::nullopt;
  std::optional<Record> record(std::in_place);
  record->fingerprint.meaning.emplace();
  record->written_at = WallTime(Duration(read_big_endian(stored.substr(stored.size() - store::stamp_size + 2))));
  WireReader wire(value->substr(2));
  public_part(wire, *record);
  if (!read_private(wire, *value, reference, cipher_.get(), [&] { private_part(wire, *record, &record->response); })) {
    record.reset();
  }
  return record;
}

std::optional<Record> Codec::decode_at(WallTime store_now, const Id& reference, std::string_view stored) const {
  std::optional<Record> record = decode(reference, stored);
  if (record) apply_lapse(*record, store_now);
  return record;
}

std::string Codec::encode_response(const Id& response_id, const StoredResponse& response) const {
  std::string out;
  out.reserve(room_for_small_fields + response.size());
  append(out, format_version, response_mark);
  finish_value(out, response_id, cipher_.get(), [&](WireWriter& secret) { response_part(secret, response); });
  return out;
}

std::optional<StoredResponse> Codec::decode_response(const Id& response_id, std::string_view stored) const {
  const std::optional<std::string_view> value = checked(stored);
  if (!value || (*value)[1] != response_mark) return std::nullopt;
  StoredResponse response;
  WireReader wire(value->substr(2));
  if (!read_private(wire, *value, response_id, cipher_.get(), [&] { response_part(wire, response); }))
    return std::nullopt;
  return response;
}

}  // namespace idemproxy::engine
