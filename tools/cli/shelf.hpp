// Where a process's dumps are kept.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "dump/verdict.hpp"
#include "record/layout.hpp"

namespace cuhang::cli {

class Shelf {
 public:
  // `temporary` is the user's TMPDIR, or empty.
  Shelf(std::filesystem::path directory, const std::string& temporary);

  // As a collector does, by the settings and the TMPDIR of its process.
  Shelf(const record::Record& record, pid_t pid);

  // Saves into the job's folder, or, saying so, into a private temporary one. Throws an Error if all fail.
  // The same label replaces the same file.
  std::filesystem::path put(const dump::Dump& dump, const dump::Verdict& verdict, const std::string& label);

  void discard(const dump::Dump& dump, const std::string& label) const;

  // "job-88213.0-restart1", and "rank3-node7-4121".
  static std::string folder_of(const dump::Job& job);
  static std::string name_in_job(const dump::Dump& dump);

  // With the folders above it. Throws an Error.
  static void make_job_folder(const std::filesystem::path& folder);

  // In the order in which they are tried, and the first of them.
  static std::vector<std::filesystem::path> fallback_directories(const std::string& temporary);
  static std::filesystem::path fallback_directory(const std::string& temporary);

 private:
  std::vector<std::filesystem::path> directories_;
  std::size_t current_ = 0;
};

}  // namespace cuhang::cli
