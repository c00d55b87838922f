#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "support/proxy.hpp"
#include "support/upstream.hpp"

namespace idemproxy::test {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// A proxy whose settings are in one file, which the commands read too. Its upstream drops requests to `/lost/...`.
class Scene : public testing::Test {
 protected:
  Scene();

  /// The file has these lines, the upstream and the store.
  void write_settings(const std::string& lines) const;
  void start(const std::string& lines = "", const ProcessOptions& options = {});
  Finished command(const Arguments& arguments, const ProcessOptions& options = {}) const;

  /// A request to the admin listener with the token `s3cret`.
  Response api(const std::string& method, const std::string& target, const std::string& body = "") const;

  struct Attempt {
    std::string reference;
    std::string attempt;
    Request request;
  };
  /// Sends a request, and gives what the upstream was told of it.
  Attempt place(const Request& request);
  /// The same for one that leaves an unknown record.
  Attempt lose(const std::string& key, const std::string& path = "/lost/1");

  TempDir folder;
  std::string store = "sqlite:" + folder.file("records.db");
  Upstream upstream;
  std::optional<Proxy> proxy;
};

std::vector<std::string> lines_of(const std::string& text);
std::size_t occurrences(const std::string& text, const std::string& part);

}  // namespace idemproxy::test
