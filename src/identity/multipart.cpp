#include "multipart.hpp"

#include <cstring>

namespace idemproxy::identity {
namespace {

constexpr std::string_view line_end = "\r\n";

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

MultipartReader::MultipartReader(std::string_view body, const Parameterised& media) : rest_(body) {
  const std::string_view boundary = media.parameter("boundary").value_or("");
  // The standard allows 70 characters. The limit keeps the search linear.
  constexpr std::size_t longest_boundary = 200;
  if (boundary.empty() || boundary.size() > longest_boundary) return;
  delimiter_ = concat("--", boundary);
  if (take_prefix(rest_, delimiter_)) {
    more_ = true;
  } else if (const auto before = take_to_delimiter()) {
    preamble_ = *before;
    more_ = true;
  }
}

std::optional<std::string_view> MultipartReader::take_to_delimiter() {
  if (rest_.empty()) return std::nullopt;
  const auto* found =
      static_cast<const char*>(memmem(rest_.data(), rest_.size(), delimiter_.data(), delimiter_.size()));
  if (found == nullptr) return std::nullopt;
  const std::string_view before = rest_.substr(0, static_cast<std::size_t>(found - rest_.data()));
  if (!before.ends_with(line_end)) return std::nullopt;
  rest_.remove_prefix(before.size() + delimiter_.size());
  return before.substr(0, before.size() - line_end.size());
}

std::optional<std::string_view> MultipartReader::next() {
  if (!more_) return std::nullopt;
  std::optional<std::string_view> part;
  if (take_prefix(rest_, line_end)) {
    part = take_to_delimiter();
  } else if (take_prefix(rest_, "--") && (rest_.empty() || take_prefix(rest_, line_end))) {
    // Some servers read on past the closing delimiter.
    complete_ = rest_.find(delimiter_) == std::string_view::npos;
  }
  more_ = part.has_value();
  return part;
}

std::optional<FormPart> parse_form_part(std::string_view part) {
  // Parameters take many times their size once parsed.
  constexpr std::size_t longest_head = std::size_t{16} * 1024;
  constexpr std::string_view head_end = "\r\n\r\n";
  const std::size_t head_size = part.substr(0, longest_head).find(head_end);
  if (head_size == std::string_view::npos || part.starts_with(line_end)) return std::nullopt;
  FormPart parsed{.content = part.substr(head_size + head_end.size())};
  std::optional<Parameterised> disposition;
  for (std::string_view head = part.substr(0, head_size); !head.empty();) {
    std::string_view line = take_until(head, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!equals_ignoring_case(take_until(line, ':'), "Content-Disposition")) {
      parsed.plain = false;
      continue;
    }
    if (disposition) return std::nullopt;
    disposition = parse_parameterised(line);
    if (!disposition) return std::nullopt;
  }
  const auto name = disposition ? disposition->parameter("name") : std::nullopt;
  if (!name) return std::nullopt;
  parsed.name = *name;
  parsed.plain = parsed.plain && disposition->parameters.size() == 1;
  return parsed;
}

}  // namespace idemproxy::identity
