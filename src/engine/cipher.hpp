#pragma once

#include <openssl/evp.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "idemproxy/core/id.hpp"
#include "idemproxy/engine/settings.hpp"

namespace idemproxy::engine {

/// AES-256-GCM. Random nonces are safe for only 2^32 messages a key, which a busy fleet writes in hours. So each
/// cipher derives a key of its own from a random salt, and counts its nonces.
class Cipher {
 public:
  /// The first key seals; all open.
  explicit Cipher(std::vector<EncryptionKey> keys);

  /// Replaces `text` from `start` on with the salt, the count, the ciphertext and the tag. The tag also covers `id`
  /// and the text before `start`.
  void seal(const Id& id, std::string& text, std::size_t start);
  std::optional<std::string> open(const Id& id, std::string_view text, std::size_t start);

 private:
  using State = std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)>;

  static State derive(const EncryptionKey& key, const Id& salt);

  std::vector<EncryptionKey> keys_;
  Id salt_;
  std::uint64_t count_ = 0;
  State sealer_;
  /// By salt.
  std::unordered_map<Id, State> openers_;
};

}  // namespace idemproxy::engine
