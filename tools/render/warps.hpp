// The kernels that were seen inside the GPU, and their warps by place.
#pragma once

#include "render/page.hpp"
#include "render/report.hpp"

namespace cuhang::render {

// "12 warps, at a barrier".
std::string warps_text(const dump::WarpGroup& group);

// Nothing if the dump holds none.
void write_warps(Page& page, const dump::Dump& dump, Detail detail);

// What follows a stall's report once the warps have been read.
std::string warps_report(const dump::Dump& dump, const dump::Verdict& verdict, const Footer& footer);

}  // namespace cuhang::render
