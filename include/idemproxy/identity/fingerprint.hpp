#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "idemproxy/core/fingerprint.hpp"
#include "idemproxy/identity/request.hpp"

namespace idemproxy::identity {

struct FingerprintRule {
  bool raw = false;
  /// JSON pointers, in which `*` is any one step, and form or query names.
  std::vector<std::string> ignore;
  /// A JSON pointer or a form or query name, and the value that its absence stands for, as JSON text.
  std::vector<std::pair<std::string, std::string>> defaults;
  std::vector<std::string> headers;
  bool host = true;
};

/// A rule made ready for use. It is cheap to copy, and threads may share one.
class Fingerprinter {
 public:
  /// Throws std::invalid_argument, which names a bad pointer or value.
  explicit Fingerprinter(const FingerprintRule& rule = {});

  /// Only a long body uses the salt.
  Exact exact(const Request& request, const Id& salt) const;
  Meaning meaning(const Request& request) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

/// Whether the header is part of every request's meaning, and so may not be dropped by `Connection`.
bool is_fingerprinted_header(std::string_view name);

}  // namespace idemproxy::identity
