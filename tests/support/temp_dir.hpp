#pragma once

#include <string>
#include <string_view>

namespace idemproxy::test {

/// A new folder, removed with all that it holds.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string file(std::string_view name) const;
  /// Creates or replaces a file, and returns its path.
  std::string write(std::string_view name, std::string_view content) const;

 private:
  std::string path_;
};

/// Empty for a file that does not exist.
std::string read_file(const std::string& path);

}  // namespace idemproxy::test
