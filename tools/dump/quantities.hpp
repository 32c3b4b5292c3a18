// Times, sizes and counts in words.
#pragma once

#include <cstdint>
#include <string>

namespace cuhang::dump {

// "3.2 s", "4 min 10 s".
std::string duration_text(double seconds);

// "1.5 MiB".
std::string bytes_text(std::uint64_t bytes);

// "8,412".
std::string count_text(std::uint64_t count);

// "1 node", "8,412 nodes".
std::string counted(std::uint64_t count, const char* noun);

// "13.0", from the number that the driver gives.
std::string cuda_version_text(int version);

}  // namespace cuhang::dump
