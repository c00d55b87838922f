#include "gmac.hpp"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <string>

namespace idemproxy::identity {
namespace {

using MacContext = std::unique_ptr<EVP_MAC_CTX, void (*)(EVP_MAC_CTX*)>;

MacContext new_gmac_context() {
  const std::unique_ptr<EVP_MAC, void (*)(EVP_MAC*)> mac(EVP_MAC_fetch(nullptr, "GMAC", nullptr), EVP_MAC_free);
  MacContext context(mac ? EVP_MAC_CTX_new(mac.get()) : nullptr, EVP_MAC_CTX_free);
  std::string cipher = "AES-128-GCM";
  const std::array choice{OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_CIPHER, cipher.data(), 0),
                          OSSL_PARAM_construct_end()};
  if (!context || EVP_MAC_CTX_set_params(context.get(), choice.data()) != 1) {
    throw std::runtime_error("OpenSSL has no GMAC");
  }
  return context;
}

}  // namespace

Id gmac(const Id& key, std::string_view text) {
  thread_local const MacContext context = new_gmac_context();
  std::array<unsigned char, 12> nonce{};
  const std::array start{OSSL_PARAM_construct_octet_string(OSSL_MAC_PARAM_IV, nonce.data(), nonce.size()),
                         OSSL_PARAM_construct_end()};
  Id tag;
  std::size_t size = 0;
  if (EVP_MAC_init(context.get(), key.bytes.data(), Id::size, start.data()) != 1 ||
      EVP_MAC_update(context.get(), reinterpret_cast<const unsigned char*>(std::to_address(text.begin())),
                     text.size()) != 1 ||
      EVP_MAC_final(context.get(), tag.bytes.data(), &size, Id::size) != 1) {
    throw std::runtime_error("OpenSSL failed to compute a GMAC");
  }
  return tag;
}

}  // namespace idemproxy::identity
