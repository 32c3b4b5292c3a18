#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <utility>

#include "cli/aftermath.hpp"
#include "cli/gathering.hpp"
#include "cli/gpu_core.hpp"
#include "cli/log.hpp"
#include "cli/output.hpp"
#include "cli/progress_bar.hpp"
#include "collect/gpu/core_file.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"
#include "dump/json.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;

struct Found {
  std::size_t stall = 0;
  dump::State state = dump::State::ok;
  std::optional<dump::Dump> dump;  // Of a lone process.
  std::optional<Gathered> job;
};

class Viewer {
 public:
  Viewer(const std::vector<fs::path>& files, Display display) : display_(display), catalogue_(catalogue_of(files)) {}

  // The newest stall with one of those files, or else the newest dump of all. Returns whether there is either.
  bool show_newest(const std::vector<fs::path>& files) {
    const std::set<fs::path> wanted(files.begin(), files.end());
    std::optional<Found> best;
    for (std::size_t i = 0; i < catalogue_.stalls.size() && (!best || best->state == dump::State::ok); ++i) {
      if (std::ranges::none_of(catalogue_.stalls[i].files, [&](const fs::path& file) { return wanted.contains(file); }))
        continue;
      if (shown_.contains(i)) return true;
      std::optional<Found> found = read(i);
      if (found && (!best || found->state != dump::State::ok)) best = std::move(found);
    }
    if (best) show(*best);
    return best.has_value();
  }

  // Why files could not be read, unless a job's report has said so.
  std::vector<std::string> take_gaps() { return std::exchange(catalogue_.gaps, {}); }

 private:
  std::optional<Found> read(std::size_t index) {
    const Stall& stall = catalogue_.stalls[index];
    if (stall.of_job) {
      ProgressBar bar("reading dumps", stall.files.size());
      std::optional<Gathered> job = gather(stall.files, catalogue_.gaps, [&] { bar.step(); });
      return job ? std::optional(Found{index, job->job.verdict.state, {}, std::move(job)}) : std::nullopt;
    }
    try {
      dump::Dump dump = dump::load(stall.files.front());
      return Found{index, diagnose::diagnose(dump).state, std::move(dump)};
    } catch (const Error& error) {
      catalogue_.gaps.emplace_back(error.what());
      return std::nullopt;
    }
  }

  void show(Found& found) {
    shown_.insert(found.stall);
    if (found.dump) print(*found.dump, catalogue_.stalls[found.stall].files.front(), 0, display_);
    if (!found.job) return;
    std::ranges::copy(take_gaps(), std::back_inserter(found.job->job.gaps));
    const std::vector<fs::path>& files = found.job->files;
    const render::Detail detail = display_.verbose ? render::Detail::verbose : render::Detail::full;
    print(display_.json ? dump::to_json(found.job->job, {files.begin(), files.end()})
                        : report_of(*found.job, detail, own_variable("PATH")));
  }

  Display display_;
  Catalogue catalogue_;
  std::set<std::size_t> shown_;
};

}  // namespace

int show(const std::vector<std::string>& paths, Display display) {
  std::signal(SIGPIPE, SIG_IGN);
  std::error_code absent;
  if (!paths.empty() && std::ranges::all_of(paths, collect::gpu::looks_like_core)) {
    for (const std::string& path : paths) print(dump_of_core(path), path, 0, display);
    return 0;
  }
  for (const std::string& path : paths) {
    if (!fs::exists(path, absent) || fs::is_directory(path, absent)) dump_leftovers_of(path);
  }
  // A single file may be a pipe, which can be read only once.
  if (paths.size() == 1 && !fs::is_directory(paths.front(), absent)) {
    print(dump::load(paths.front()), paths.front(), 0, display);
    return 0;
  }
  std::vector<std::pair<fs::path, std::vector<fs::path>>> sources;
  std::vector<fs::path> files;
  for (const fs::path path : paths.empty() ? std::vector<std::string>{default_folder()} : paths) {
    sources.emplace_back(path, fs::is_directory(path, absent) ? dump::list(path) : std::vector{path});
    std::ranges::copy(sources.back().second, std::back_inserter(files));
  }
  Viewer viewer(files, display);
  int status = 0;
  for (const auto& [path, own_files] : sources) {
    if (viewer.show_newest(own_files)) continue;
    status = 1;
    if (fs::is_directory(path, absent))
      say(LogLevel::error, fmt::format("{}: there is no dump in this folder", path.string()));
  }
  for (const std::string& gap : viewer.take_gaps()) say(status == 0 ? LogLevel::warn : LogLevel::error, gap);
  return status;
}

}  // namespace cuhang::cli
