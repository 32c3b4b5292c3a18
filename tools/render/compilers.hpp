// The evidence on a compiler at work, and on a crash.
#pragma once

#include "dump/verdict.hpp"
#include "render/page.hpp"

namespace cuhang::render {

void write_compilation(Page& page, const dump::Dump& dump, const dump::Verdict& verdict, bool verbose);

void write_crash(Page& page, const dump::Dump& dump, bool verbose);

}  // namespace cuhang::render
