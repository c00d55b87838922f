#include "idemproxy/net/tls.hpp"

#include <boost/asio/ssl/context.hpp>
#include <boost/system/system_error.hpp>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <stdexcept>

#include "idemproxy/core/text.hpp"

namespace idemproxy::net {

namespace {

namespace ssl = boost::asio::ssl;

TlsContext new_context(ssl::context::method method) {
  auto context = std::make_shared<ssl::context>(method);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  SSL_CTX_set_options(context->native_handle(), SSL_OP_NO_RENEGOTIATION);
  return context;
}

template <class Load>
void load_pem(const std::string& file, std::string_view what, const Load& load) {
  // OpenSSL's own message for a file that does not open names no cause.
  if (!std::ifstream(file)) throw std::runtime_error(concat("cannot read ", file, ": ", std::strerror(errno)));
  try {
    load();
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(concat(file, " is not ", what, " in PEM: ", error.code().message()));
  }
}

}  // namespace

TlsContext server_tls(const std::string& certificate_file, const std::string& key_file) {
  TlsContext context = new_context(ssl::context::tls_server);
  // Without this OpenSSL would ask the terminal for an encrypted key's password.
  context->set_password_callback([](std::size_t, ssl::context::password_purpose) { return std::string(); });
  load_pem(certificate_file, "a certificate", [&] { context->use_certificate_chain_file(certificate_file); });
  load_pem(key_file, "the certificate's unencrypted key",
           [&] { context->use_private_key_file(key_file, ssl::context::pem); });
  if (SSL_CTX_check_private_key(context->native_handle()) != 1) {
    throw std::runtime_error(concat(key_file, " is not the key of ", certificate_file));
  }
  return context;
}

TlsContext client_tls(const std::string& ca_file) {
  TlsContext context = new_context(ssl::context::tls_client);
  context->set_verify_mode(ssl::verify_peer);
  if (ca_file.empty()) {
    context->set_default_verify_paths();
  } else {
    load_pem(ca_file, "a list of certificates", [&] { context->load_verify_file(ca_file); });
  }
  return context;
}

}  // namespace idemproxy::net
