#pragma once

#include <cstdint>
#include <string_view>

#include "idemproxy/core/field.hpp"

namespace idemproxy::identity {

// What in a request could say who is asking. These judgements are part of the stored format.

/// The value of an `Authorization` header.
struct Authorization {
  explicit Authorization(std::string_view value);

  /// Whether its text changes with each request of one caller.
  bool is_signed_anew() const;
  bool is_bearer() const;

  /// Empty if the value is one word.
  std::string_view scheme;
  std::string_view token;

 private:
  std::string_view value_;
};

enum class HeaderHint : std::uint8_t { none, identity, certificate };

/// What the name of a header suggests that it holds.
HeaderHint hint_of(std::string_view header);

/// Whether it is a well-known cookie of analytics, CSRF defence or load balancing.
bool is_impersonal_cookie(std::string_view name);

/// Calls `visit(cookie)` for each cookie of each `Cookie` header. One without `=` has an empty name.
template <class Visit>
void for_each_cookie(Fields fields, Visit visit) {
  for (const Field& field : fields) {
    for (std::string_view rest = field.is("Cookie") ? field.value : ""; !rest.empty();) {
      const std::string_view pair = trim(take_until(rest, ';'));
      const std::size_t equals = pair.find('=');
      if (equals != std::string_view::npos) {
        visit(Field{trim(pair.substr(0, equals)), trim(pair.substr(equals + 1))});
      } else if (!pair.empty()) {
        visit(Field{"", pair});
      }
    }
  }
}

}  // namespace idemproxy::identity
