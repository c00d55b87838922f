#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "idemproxy/core/time.hpp"
#include "idemproxy/http/head.hpp"

namespace idemproxy::http {

/// The standard reason phrase.
std::string_view reason_phrase(int status);

void append_status_line(std::string& out, int status, std::string_view reason);
void append_field(std::string& out, std::string_view name, std::string_view value);
void append_content_length(std::string& out, std::uint64_t length);
void append_date(std::string& out, WallTime time);
/// The line that goes before a chunk of this size.
void append_chunk_header(std::string& out, std::size_t size);

}  // namespace idemproxy::http
