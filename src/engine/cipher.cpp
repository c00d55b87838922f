#include "cipher.hpp"

#include <openssl/hmac.h>

#include <stdexcept>

#include "idemproxy/core/bytes.hpp"
#include "idemproxy/engine/random.hpp"

namespace idemproxy::engine {

namespace {

constexpr std::size_t count_size = 8;
constexpr std::size_t nonce_size = 12;
constexpr std::size_t tag_size = 16;
constexpr std::size_t most_openers = 1024;

const unsigned char* unsigned_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

/// Runs the cipher over `input`, which may be `output` itself. The caller deals with the tag.
bool transform(EVP_CIPHER_CTX* state, bool sealing, std::string_view count, const Id& id, std::string_view clear,
               std::string_view input, char* output) {
  std::array<unsigned char, nonce_size> nonce{};
  std::ranges::copy(count, nonce.end() - count_size);
  int size = 0;
  const auto update = [&](char* to, std::string_view from) {
    return EVP_CipherUpdate(state, reinterpret_cast<unsigned char*>(to), &size, unsigned_bytes(from),
                            static_cast<int>(from.size())) == 1;
  };
  return EVP_CipherInit_ex2(state, nullptr, nullptr, nonce.data(), sealing ? 1 : 0, nullptr) == 1 &&
         update(nullptr, id.view()) && update(nullptr, clear) && update(output, input);
}

bool finish(EVP_CIPHER_CTX* state) {
  std::array<unsigned char, EVP_MAX_BLOCK_LENGTH> nothing{};
  int size = 0;
  return EVP_CipherFinal_ex(state, nothing.data(), &size) == 1;
}

}  // namespace

Cipher::Cipher(std::vector<EncryptionKey> keys)
    : keys_(std::move(keys)), salt_(random_id()), sealer_(derive(keys_.front(), salt_)) {}

Cipher::State Cipher::derive(const EncryptionKey& key, const Id& salt) {
  EncryptionKey derived{};
  State state(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), salt.bytes.data(), Id::size, derived.data(),
           nullptr) == nullptr ||
      EVP_CipherInit_ex2(state.get(), EVP_aes_256_gcm(), derived.data(), nullptr, 1, nullptr) != 1) {
    throw std::runtime_error("OpenSSL offers no AES-256-GCM");
  }
  return state;
}

void Cipher::seal(const Id& id, std::string& text, std::size_t start) {
  std::string header(salt_.view());
  append_big_endian(header, static_cast<std::int64_t>(++count_), count_size);
  text.insert(start, header);
  const std::size_t secret = start + header.size();
  const std::string_view all = text;
  std::array<char, tag_size> tag{};
  if (!transform(sealer_.get(), true, all.substr(start + Id::size, count_size), id, all.substr(0, start),
                 all.substr(secret), &text[secret]) ||
      !finish(sealer_.get()) || EVP_CIPHER_CTX_ctrl(sealer_.get(), EVP_CTRL_AEAD_GET_TAG, tag_size, tag.data()) != 1) {
    throw std::runtime_error("OpenSSL failed to encrypt");
  }
  text.append(tag.data(), tag.size());
}

std::optional<std::string> Cipher::open(const Id& id, std::string_view text, std::size_t start) {
  const std::size_t secret = start + Id::size + count_size;
  if (text.size() < secret + tag_size) return std::nullopt;
  std::string plain(text.size() - secret - tag_size, '\0');
  std::array<char, tag_size> tag{};
  text.copy(tag.data(), tag_size, text.size() - tag_size);
  const auto opens = [&](const State& state) {
    return transform(state.get(), false, text.substr(start + Id::size, count_size), id, text.substr(0, start),
                     text.substr(secret, plain.size()), plain.data()) &&
           EVP_CIPHER_CTX_ctrl(state.get(), EVP_CTRL_AEAD_SET_TAG, tag_size, tag.data()) == 1 && finish(state.get());
  };

  const Id salt = Id::from_bytes(text.substr(start));
  if (const auto known = openers_.find(salt); known != openers_.end()) {
    return opens(known->second) ? std::optional(std::move(plain)) : std::nullopt;
  }
  for (const EncryptionKey& key : keys_) {
    State state = derive(key, salt);
    if (!opens(state)) continue;
    if (openers_.size() == most_openers) openers_.clear();
    openers_.emplace(salt, std::move(state));
    return plain;
  }
  return std::nullopt;
}

}  // namespace idemproxy::engine
