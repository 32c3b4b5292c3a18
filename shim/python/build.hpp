// Tells which build of CPython a process holds, from its exported symbols, and whether it can be walked.
#pragma once

#include <array>
#include <optional>

#include "python/layout.hpp"
#include "python/reader.hpp"

namespace cuhang::python {

enum class Support { no_cpython, unknown_version, debug_build, unknown_layout, supported };

struct Build {
  Support support = Support::no_cpython;
  std::uint32_t version = 0;  // As PY_VERSION_HEX. Before 3.11 only major and minor; before 3.9 nothing.
  Address runtime = 0;
  Address code_type = 0;
  Layout layout;  // Only if supported.

  constexpr unsigned major_version() const { return version >> 24; }
  constexpr unsigned minor_version() const { return (version >> 16) & 0xff; }
  constexpr unsigned micro_version() const { return (version >> 8) & 0xff; }

  // Structures still change between alphas and betas.
  constexpr bool is_preview() const { return (version & 0xf0) == 0xa0 || (version & 0xf0) == 0xb0; }
};

namespace detail {

// Versions that do not export their number are told by a function that each introduced.
std::uint32_t version_of(const Reader auto& memory, const auto& symbol) {
  if (const Address version = symbol("Py_Version")) return load<std::uint32_t>(memory, version).value_or(0);
  if (symbol("Py_NewRef")) return 0x030a'0000;
  return symbol("PyCMethod_New") ? 0x0309'0000 : 0;
}

std::optional<Layout> layout_of(const Reader auto& memory, const Build& build) {
  if (build.major_version() != 3 || build.is_preview()) return std::nullopt;
  if (auto layout = fixed_layout(build.minor_version())) return layout;
  const auto table = load<std::array<std::uint64_t, debug_offset_words>>(memory, build.runtime);
  return table ? described_layout(build.minor_version(), *table) : std::nullopt;
}

// Catches forks of CPython, and options that change objects. The size comes first, as it is safe to read anywhere.
bool code_type_fits(const Reader auto& memory, Address type, const Layout& layout) {
  if (follow(memory, type + layout.type_fixed_size()) != layout.code.fixed_size) return false;
  return load<std::array<char, 5>>(memory, follow(memory, type + layout.type_name())) == std::to_array("code");
}

}  // namespace detail

// `symbol` maps an exported name to its address, or to 0. The interpreter need not have been initialised.
Build identify(const Reader auto& memory, const auto& symbol) {
  Build build{.runtime = symbol("_PyRuntime")};
  if (!build.runtime) return build;
  build.code_type = symbol("PyCode_Type");
  build.version = detail::version_of(memory, symbol);
  const auto layout = detail::layout_of(memory, build);
  if (!layout) {
    build.support = Support::unknown_version;
  } else if (symbol("_Py_NegativeRefcount")) {
    build.support = Support::debug_build;
  } else if (!build.code_type || !detail::code_type_fits(memory, build.code_type, *layout)) {
    build.support = Support::unknown_layout;
  } else {
    build.support = Support::supported;
    build.layout = *layout;
  }
  return build;
}

}  // namespace cuhang::python
