#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "cli/aftermath.hpp"
#include "cli/environment.hpp"
#include "cli/gathering.hpp"
#include "cli/gpu_core.hpp"
#include "cli/log.hpp"
#include "cli/output.hpp"
#include "cli/pictures.hpp"
#include "cli/progress_bar.hpp"
#include "collect/gpu/core_file.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"
#include "dump/json.hpp"
#include "dump/lookup.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* one_at_a_time =
    "--html and --trace show one stall, and these paths hold several; name one of them";

void present(const dump::Dump& dump, const fs::path& path, const Display& display) {
  wants_pictures(display) ? draw(dump, path, display) : print(dump, path, 0, display);
}

struct Found {
  std::size_t stall = 0;
  dump::State state = dump::State::ok;
  std::optional<dump::Dump> dump;  // Of a lone process.
  std::optional<Gathered> job;
};

class Viewer {
 public:
  Viewer(const std::vector<fs::path>& files, Display display)
      : display_(std::move(display)), catalogue_(catalogue_of(files)) {}

  // The newest stall with one of those files, or else the newest dump of all. Returns whether there is either.
  bool choose_newest(const std::vector<fs::path>& files) {
    const std::set<fs::path> wanted(files.begin(), files.end());
    std::optional<Found> best;
    for (std::size_t i = 0; i < catalogue_.stalls.size() && (!best || best->state == dump::State::ok); ++i) {
      if (std::ranges::none_of(catalogue_.stalls[i].files, [&](const fs::path& file) { return wanted.contains(file); }))
        continue;
      if (dump::find_by(chosen_, &Found::stall, i) != nullptr) return true;
      std::optional<Found> found = read(i);
      if (found && (!best || found->state != dump::State::ok)) best = std::move(found);
    }
    if (!best) return false;
    if (wants_pictures(display_) && !chosen_.empty()) throw Error(one_at_a_time);
    chosen_.push_back(std::move(*best));
    return true;
  }

  void show_chosen() {
    for (Found& found : chosen_) show(found);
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
    if (found.dump) present(*found.dump, catalogue_.stalls[found.stall].files.front(), display_);
    if (!found.job) return;
    std::ranges::copy(take_gaps(), std::back_inserter(found.job->job.gaps));
    if (wants_pictures(display_)) return draw(*found.job, display_);
    const std::vector<fs::path>& files = found.job->files;
    const render::Detail detail = display_.verbose ? render::Detail::verbose : render::Detail::full;
    display_.json ? print(dump::to_json(found.job->job, {files.begin(), files.end()}))
                  : print_page(report_of(*found.job, detail, own_variable("PATH")));
  }

  Display display_;
  Catalogue catalogue_;
  std::vector<Found> chosen_;
};

}  // namespace

int show(const std::vector<std::string>& paths, const Display& display) {
  if (wants_pictures(display) && paths.size() > 1 && std::ranges::all_of(paths, collect::gpu::looks_like_core))
    throw Error(one_at_a_time);
  std::error_code absent;
  if (!paths.empty() && std::ranges::all_of(paths, collect::gpu::looks_like_core)) {
    for (const std::string& path : paths) present(dump_of_core(path), path, display);
    return 0;
  }
  for (const std::string& path : paths) {
    if (!fs::exists(path, absent) || fs::is_directory(path, absent)) dump_leftovers_of(path);
  }
  // A single file may be a pipe, which can be read only once.
  if (paths.size() == 1 && !fs::is_directory(paths.front(), absent)) {
    present(dump::load(paths.front()), paths.front(), display);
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
    if (viewer.choose_newest(own_files)) continue;
    status = 1;
    if (fs::is_directory(path, absent))
      say(LogLevel::error, fmt::format("{}: there is no dump in this folder{}", path.string(),
                                       own_files.empty() ? "" : " that can be read"));
  }
  viewer.show_chosen();
  for (const std::string& gap : viewer.take_gaps()) say(status == 0 ? LogLevel::warn : LogLevel::error, gap);
  return status;
}

}  // namespace cuhang::cli
