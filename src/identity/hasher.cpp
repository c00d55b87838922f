#include "hasher.hpp"

#include <algorithm>

#include "idemproxy/core/text.hpp"

// OpenSSL would have us use EVP, whose set-up allocates, and takes longer than most of these digests do.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace idemproxy::identity {

Hasher::Hasher(Domain domain) {
  SHA256_Init(&context_);
  tag('1');
  tag(static_cast<char>(domain));
}

void Hasher::flush() {
  SHA256_Update(&context_, gathered_.data(), used_);
  used_ = 0;
}

Hasher& Hasher::bytes(std::string_view raw) {
  if (raw.size() <= gathered_.size() - used_) {
    raw.copy(gathered_.data() + used_, raw.size());
    used_ += raw.size();
  } else {
    flush();
    SHA256_Update(&context_, raw.data(), raw.size());
  }
  return *this;
}

Hasher& Hasher::lower_text(std::string_view raw) {
  length(raw.size());
  while (!raw.empty()) {
    const std::string_view piece = raw.substr(0, gathered_.size());
    std::ranges::transform(piece, room(piece.size()), ascii_lower);
    used_ += piece.size();
    raw.remove_prefix(piece.size());
  }
  return *this;
}

Hasher::Digest Hasher::finish() {
  flush();
  Digest digest{};
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &context_);
  return digest;
}

Id Hasher::id() {
  const Digest digest = finish();
  return Id::from_bytes({digest.data(), digest.size()});
}

}  // namespace idemproxy::identity

#pragma GCC diagnostic pop
