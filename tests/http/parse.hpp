#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "idemproxy/http/reader.hpp"

namespace idemproxy::http {

/// All that a reader makes of the input, as text, when it arrives in these parts and then ends.
inline std::string transcript(Reader::Side side, const std::vector<std::string_view>& parts,
                              bool answers_head = false) {
  Reader reader(side);
  reader.start(answers_head);
  std::string out;
  std::string buffer;
  bool in_body = false;
  std::size_t next_part = 0;
  while (true) {
    const bool ended = next_part == parts.size();
    std::string_view input = buffer;
    std::string_view piece;
    const Progress progress = in_body ? reader.read_body(input, ended, piece) : reader.read_head(input);
    out += piece;
    buffer.erase(0, buffer.size() - input.size());
    if (progress == Progress::malformed) return out + "<malformed>";
    if (progress == Progress::too_large) return out + "<too large>";
    if (progress == Progress::need_input) {
      if (ended) return out;
      buffer += parts[next_part++];
    } else if (progress == Progress::done && !in_body) {
      const Head& head = reader.head();
      out += side == Reader::Side::requests ? concat(head.method, ' ', head.target) : std::to_string(head.status);
      for (const Field& field : head.fields) append(out, '[', field.name, '=', field.value, ']');
      out += '{';
      in_body = true;
    } else if (progress == Progress::done) {
      out += '}';
      for (const Field& field : reader.trailers()) append(out, '(', field.name, '=', field.value, ')');
      in_body = false;
      reader.start(answers_head);
    }
  }
}

}  // namespace idemproxy::http
