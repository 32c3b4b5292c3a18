// `cuhang show --html` and `--trace`.
#pragma once

#include "cli/gathering.hpp"
#include "cli/verbs.hpp"

namespace cuhang::cli {

inline bool wants_pictures(const Display& display) { return !display.html.empty() || !display.trace.empty(); }

// `path` is the dump's own.
void draw(const dump::Dump& dump, const std::filesystem::path& path, const Display& display);
void draw(const Gathered& gathered, const Display& display);

}  // namespace cuhang::cli
