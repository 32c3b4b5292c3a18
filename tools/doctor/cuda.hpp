// What a trial of the driver means.
#pragma once

#include <vector>

#include "doctor/check.hpp"
#include "doctor/trial.hpp"

namespace cuhang::doctor {

Check check_library(const Trial& trial);
Check check_init(const Trial& trial);

// The context, an allocation, a copy and a kernel, up to the first that went wrong.
std::vector<Check> check_gpu(const Trial& trial, int gpu);

// The library's file, with links followed. NVIDIA's has the driver's version in its name.
std::string library_file(const Progress& progress);

}  // namespace cuhang::doctor
