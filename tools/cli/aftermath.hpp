// Where `cuhang show` finds what the last run has left: in the dump folder, in a temporary one, or only in a record.
#pragma once

#include <filesystem>

namespace cuhang::cli {

// Makes dumps of the records of this user's processes that ended unreported with work pending, and whose dumps go to
// that folder. Each file gets the time of its process's end.
void dump_leftovers_of(const std::filesystem::path& folder);

// CUHANG_DIR, or the temporary folder that has taken its place. Throws an Error if there is neither.
std::filesystem::path default_folder();

}  // namespace cuhang::cli
