#pragma once

#include "section.hpp"

// What follows from several options together, and the checks between them.

namespace idemproxy::config {

void finish_settings(Draft& draft, Section& section, Purpose purpose);

/// `top` is the top level, from which the route inherits. For the default route it is `section` itself.
void finish_route(RouteDraft& draft, Section& section, const Section& top);

}  // namespace idemproxy::config
