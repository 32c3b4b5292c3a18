// The libcuhang.so that belongs to this command.
#pragma once

#include <filesystem>

namespace cuhang::cli {

inline constexpr const char* library_name = "libcuhang.so";

// Throws an Error that says where it looked.
std::filesystem::path find_library();

}  // namespace cuhang::cli
