#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace idemproxy {

enum class VerdictKind : std::uint8_t { executed, not_executed, pending };

inline constexpr std::array<std::string_view, 3> verdict_names = {"executed", "not_executed", "pending"};

constexpr std::string_view name_of(VerdictKind kind) { return verdict_names.at(static_cast<std::size_t>(kind)); }

}  // namespace idemproxy
