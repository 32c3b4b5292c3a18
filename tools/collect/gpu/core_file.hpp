// Reads the driver's core dump, with no CUDA installed.
#pragma once

#include <string>

#include "collect/native/elf_file.hpp"
#include "dump/dump.hpp"

namespace cuhang::collect::gpu {

// Whether the file begins as ELF does. It may still be something else, or damaged.
bool looks_like_core(const std::string& path);

// Whether the driver has written the last of it.
bool is_whole_core(const std::string& path);

// Gives a sighting. Throws an Error that says what is wrong with the file.
dump::Dump read_core(const native::ElfFile& file);

// The same in a child process, under a deadline. An Error begins with the path.
dump::Dump load_core(const std::string& path);

}  // namespace cuhang::collect::gpu
