#include "hasher.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <stdexcept>

#include "idemproxy/core/text.hpp"

namespace idemproxy::identity {
namespace {

thread_local std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> spare_context{nullptr, EVP_MD_CTX_free};

// A digest that silently came out the same for all would replay one caller's answer to another.
void require_digest(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL could not compute SHA-256");
}

}  // namespace

void Hasher::Recycle::operator()(EVP_MD_CTX* context) const { spare_context.reset(context); }

void Hasher::flush() {
  if (!context_) {
    static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
    context_.reset(spare_context ? spare_context.release() : EVP_MD_CTX_new());
    require_digest(context_ && EVP_DigestInit_ex2(context_.get(), sha256, nullptr) == 1);
  }
  require_digest(EVP_DigestUpdate(context_.get(), gathered_.data(), used_) == 1);
  used_ = 0;
}

Hasher& Hasher::bytes(std::string_view raw) {
  if (raw.size() <= gathered_.size() - used_) {
    std::ranges::copy(raw, gathered_.data() + used_);
    used_ += raw.size();
  } else {
    flush();
    require_digest(EVP_DigestUpdate(context_.get(), raw.data(), raw.size()) == 1);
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
  require_digest(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) == 1);
  context_.reset();
  return digest;
}

Id Hasher::id() {
  const Digest digest = finish();
  return Id::from_bytes({digest.data(), digest.size()});
}

}  // namespace idemproxy::identity
