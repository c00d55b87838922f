#pragma once

#include <hiredis/hiredis.h>

#include <memory>
#include <span>
#include <string_view>

#include "idemproxy/core/text.hpp"
#include "idemproxy/net/endpoint.hpp"

namespace idemproxy::store::redis {

struct FreeReply {
  void operator()(redisReply* reply) const { freeReplyObject(reply); }
};

using Reply = std::unique_ptr<redisReply, FreeReply>;

inline bool is_error(const redisReply& reply) { return reply.type == REDIS_REPLY_ERROR; }

/// Empty unless it is a string, a status or an error.
inline std::string_view text_of(const redisReply& reply) { return {reply.str, static_cast<std::size_t>(reply.len)}; }

/// From `host:port`. An empty host stands for the server that said it.
inline net::Endpoint endpoint_in(std::string_view address, const net::Endpoint& sender) {
  const std::size_t colon = address.rfind(':');
  const std::string_view host = address.substr(0, colon);
  return {.host = host.empty() ? sender.host : std::string(host),
          .port = parse_number<std::uint16_t>(address.substr(colon + 1)).value_or(0)};
}

/// Empty unless it is an array.
inline std::span<redisReply* const> items_of(const redisReply& reply) { return {reply.element, reply.elements}; }

}  // namespace idemproxy::store::redis
