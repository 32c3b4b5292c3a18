// Dumps on disk.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "dump/json.hpp"

namespace cuhang::dump {

// Throws an Error that begins with the path.
Dump load(const std::filesystem::path& path);
Head load_head(const std::filesystem::path& path);

// The file appears whole or not at all, readable by its owner only. It is never written through a link to
// a file, nor through another user's link to a folder.
void save(const std::filesystem::path& path, const Dump& dump, const Verdict& verdict);

// The same for any text.
void save_text(const std::filesystem::path& path, const std::string& text);

// The JSON files in a folder and below it, newest first.
std::vector<std::filesystem::path> list(const std::filesystem::path& folder);

}  // namespace cuhang::dump
