// Brings the dumps of a job together. What belongs together is told by the dumps themselves, never by their paths.
#pragma once

#include <filesystem>
#include <functional>

#include "dump/job_verdict.hpp"
#include "render/job_report.hpp"

namespace cuhang::cli {

// One stall of a job, or one dump of a lone process.
struct Stall {
  std::vector<std::filesystem::path> files;
  bool of_job = false;
};

struct Catalogue {
  std::vector<Stall> stalls;      // Newest first.
  std::vector<std::string> gaps;  // Why a file could not be read.
};

// The files are newest first.
Catalogue catalogue_of(const std::vector<std::filesystem::path>& files);

struct Gathered {
  dump::JobVerdict job;
  std::vector<std::filesystem::path> files;  // Those that were judged.
};

// Nothing if no file can be read. `step` is called for each, from several threads.
std::optional<Gathered> gather(const std::vector<std::filesystem::path>& files, std::vector<std::string>& gaps,
                               const std::function<void()>& step);

// Reads any of the judged dumps again.
render::ExampleReader examples_of(const Gathered& gathered);

// `search_path` is the user's PATH.
std::string report_of(const Gathered& gathered, render::Detail detail, const std::string& search_path);

struct JobNews {
  dump::Verdict verdict;
  std::string text;           // The brief report, or one line if the job is only slow.
  std::size_t processes = 0;  // Whose dumps were read.
};

// Of the newest stall in the folder. Nothing if there is no dump to read, or only a lone process's.
std::optional<JobNews> news_of_job(const std::filesystem::path& folder, const std::string& search_path);

}  // namespace cuhang::cli
