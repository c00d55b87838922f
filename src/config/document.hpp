#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace idemproxy::config {

/// A value from the file, or the text of a flag or a variable as a scalar.
struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::scalar;
  std::string text;
  /// It was written in quotes, so it is a string whatever it looks like.
  bool quoted = false;
  /// Its name, in a map. Names may repeat.
  std::string name;
  int line = 0;
  std::vector<Node> children;
};

struct SyntaxError : std::invalid_argument {
  SyntaxError(int at_line, const std::string& fault) : std::invalid_argument(fault), line(at_line) {}
  int line;
};

/// YAML or JSON, with aliases and merge keys resolved. Throws SyntaxError.
Node parse_document(std::string text);

/// As exact JSON text. A scalar without quotes is a number, a boolean or null if it reads as one.
std::string to_json(const Node& node);
std::string json_string(const std::string& text);

/// Throws std::invalid_argument, which names the cause but not the path.
std::string read_small_file(const std::string& path);

}  // namespace idemproxy::config
