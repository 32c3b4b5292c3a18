// What cuhang itself needs of a machine.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>

#include "doctor/check.hpp"

namespace cuhang::doctor {

// Runs a check in a child, since it may hang on a dead file system. An Error that it throws is its failure.
Check in_child(const std::string& name, std::chrono::nanoseconds patience, const std::function<Check()>& check);

// These leave their name to in_child, and may leave a process changed.
Check check_preload(const std::filesystem::path& library);
Check check_record();
Check check_collector(const std::filesystem::path& library);
Check check_stacks();
Check check_dump_folder(const std::filesystem::path& folder, const std::filesystem::path& fallback);

}  // namespace cuhang::doctor
