#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <string>

#include "idemproxy/config/load.hpp"
#include "support/temp_dir.hpp"

namespace idemproxy::config {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

using TextMap = std::map<std::string, std::string>;

/// Loads a file `f.yaml` with this text. The upstream is given as a flag, unless the flags name one.
inline Loaded load_text(const std::string& text, TextMap flags = {}, const TextMap& environment = {},
                        Purpose purpose = Purpose::serve) {
  const test::TempDir folder;
  flags.emplace("upstream", "http://127.0.0.1:3000");
  flags.emplace("config", folder.write("f.yaml", text));
  return load({flags, environment}, purpose);
}

/// An option's value in force, as `check` spells it.
inline std::string shown(const Loaded& loaded, const std::string& name) {
  EXPECT_THAT(loaded.problems, IsEmpty());
  for (const Value& value : loaded.values) {
    if (value.option.name == name) return value.text;
  }
  return "(no such option)";
}

inline const std::string first_key = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
inline const std::string second_key = "//////////////////////////////////////////8=";

}  // namespace idemproxy::config
