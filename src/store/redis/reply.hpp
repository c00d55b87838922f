#pragma once

#include <hiredis/hiredis.h>

#include <memory>
#include <span>
#include <string_view>

namespace idemproxy::store::redis {

struct FreeReply {
  void operator()(redisReply* reply) const { freeReplyObject(reply); }
};

using Reply = std::unique_ptr<redisReply, FreeReply>;

inline bool is_error(const redisReply& reply) { return reply.type == REDIS_REPLY_ERROR; }

/// Empty unless it is a string, a status or an error.
inline std::string_view text_of(const redisReply& reply) { return {reply.str, static_cast<std::size_t>(reply.len)}; }

/// Empty unless it is an array.
inline std::span<redisReply* const> items_of(const redisReply& reply) { return {reply.element, reply.elements}; }

}  // namespace idemproxy::store::redis
