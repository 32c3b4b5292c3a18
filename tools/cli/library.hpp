// The files that belong to this command.
#pragma once

#include <filesystem>

namespace cuhang::cli {

inline constexpr const char* library_name = "libcuhang.so";

// Each throws an Error that says where it looked.
std::filesystem::path find_library();
std::filesystem::path find_header();

}  // namespace cuhang::cli
