#include "idemproxy/identity/path_patterns.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <stdexcept>

#include "idemproxy/core/text.hpp"
#include "path_reading.hpp"

namespace idemproxy::identity {
namespace {

constexpr std::size_t no_pattern = std::numeric_limits<std::size_t>::max();

/// The patterns that share their first segments.
struct PatternNode {
  std::map<std::string, std::unique_ptr<PatternNode>, std::less<>> named;
  std::unique_ptr<PatternNode> any;
  std::size_t ends_here = no_pattern;
  std::size_t takes_rest = no_pattern;

  std::size_t first_match(std::span<const std::string_view> segments) const {
    if (segments.empty()) return std::min(ends_here, takes_rest);
    std::size_t first = takes_rest;
    if (const auto found = named.find(segments.front()); found != named.end()) {
      first = std::min(first, found->second->first_match(segments.subspan(1)));
    }
    return any ? std::min(first, any->first_match(segments.subspan(1))) : first;
  }
};

bool may_climb(std::string_view segment) { return segment.find("..") != std::string_view::npos; }

/// Most of these would be patterns that silently match nothing.
std::string_view fault_of_pattern(std::string_view pattern) {
  if (!pattern.starts_with('/')) return "must start with /";
  if (pattern.find_first_of("?#") != std::string_view::npos) return "cannot have a query or a fragment";
  while (!pattern.empty()) {
    const std::string_view segment = take_until(pattern, '/');
    if (segment == "." || segment == "..") return "cannot have . or .. as a segment";
    if (segment.starts_with(':') || segment.starts_with('{')) return "has a placeholder: write * for any one segment";
    if (segment == "**" && pattern.find_first_not_of('/') != std::string_view::npos) return "can only end with **";
    if (segment != "*" && segment != "**" && segment.find('*') != std::string_view::npos) {
      return "can have * only as a whole segment";
    }
  }
  return {};
}

void add_pattern(PatternNode& root, std::string_view pattern, std::size_t index) {
  if (const std::string_view fault = fault_of_pattern(pattern); !fault.empty()) {
    throw std::invalid_argument(concat("the path pattern ", pattern, " ", fault));
  }
  PatternNode* node = &root;
  while (!pattern.empty()) {
    const std::string_view segment = take_until(pattern, '/');
    if (segment.empty()) continue;
    if (segment == "**") {
      node->takes_rest = std::min(node->takes_rest, index);
      return;
    }
    auto& next = segment == "*" ? node->any : node->named[std::string(ReadPath(segment, 0).segments().front())];
    if (!next) next = std::make_unique<PatternNode>();
    node = next.get();
  }
  node->ends_here = std::min(node->ends_here, index);
}

}  // namespace

struct PathPatterns::Compiled {
  PatternNode root;
  std::vector<int> strictness;

  int strictness_of(std::size_t index) const { return strictness[std::min(index, strictness.size() - 1)]; }
};

PathPatterns::PathPatterns(const std::vector<std::string>& patterns, std::vector<int> strictness) {
  if (patterns.empty()) return;
  auto compiled = std::make_shared<Compiled>();
  for (std::size_t i = 0; i < patterns.size(); ++i) add_pattern(compiled->root, patterns[i], i);
  strictness.resize(patterns.size() + 1);
  compiled->strictness = std::move(strictness);
  compiled_ = std::move(compiled);
}

std::optional<std::size_t> PathPatterns::match(std::string_view path) const {
  if (!compiled_) return std::nullopt;
  const unsigned steps = Reading::steps_that_matter(path);
  std::size_t chosen = compiled_->root.first_match(ReadPath(path, steps).segments());
  for (unsigned reading = steps; reading != 0;) {
    reading = (reading - 1) & steps;
    const ReadPath read(path, reading);
    const std::size_t other = compiled_->root.first_match(read.segments());
    const int gain = compiled_->strictness_of(other) - compiled_->strictness_of(chosen);
    // Among equals the first pattern wins, but not one that the path only passes through on its way up again.
    const bool wins_tie = other < chosen && (chosen == no_pattern || std::ranges::none_of(read.segments(), may_climb));
    if (gain > 0 || (gain == 0 && wins_tie)) chosen = other;
  }
  return chosen == no_pattern ? std::nullopt : std::optional(chosen);
}

}  // namespace idemproxy::identity
