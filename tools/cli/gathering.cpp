#include "cli/gathering.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <set>

#include "cli/output.hpp"
#include "cli/terminal.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/job/judge.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;

std::size_t thread_count(std::size_t files) {
  constexpr std::size_t most_threads = 16;
  constexpr std::size_t files_for_each = 8;
  cpu_set_t allowed;
  const std::size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return std::min({cores, most_threads, 1 + files / files_for_each});
}

// What `read` makes of each file, or nothing where it throws an Error, which goes to `gaps`.
template <class Read>
auto read_each(const std::vector<fs::path>& files, std::vector<std::string>& gaps, Read read) {
  std::vector<std::optional<std::invoke_result_t<Read, fs::path>>> results(files.size());
  std::vector<std::string> errors(files.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < files.size(); i = next++) {
      try {
        results[i] = read(files[i]);
      } catch (const Error& error) {
        errors[i] = error.what();
      }
    }
  };
  std::vector<std::future<void>> helpers(std::max<std::size_t>(thread_count(files.size()), 1) - 1);
  for (auto& helper : helpers) helper = std::async(work);
  work();
  for (auto& helper : helpers) helper.get();
  std::ranges::copy_if(errors, std::back_inserter(gaps), [](const std::string& error) { return !error.empty(); });
  return results;
}

struct Label {
  std::optional<dump::Job> job;
  std::pair<std::string, std::int64_t> process;
  std::size_t age = 0;  // The file's place in the list.
};

using Labels = std::vector<const Label*>;

bool is_one_process(const Labels& labels) {
  return std::ranges::all_of(labels, [&](const Label* label) {
    return label->process == labels.front()->process && label->job->rank == labels.front()->job->rank;
  });
}

// Copying files changes their times, so within a job its own numbers say which stall is the newest. The dumps that
// belong to no stall have only their times.
void add_job(const Labels& labels, std::multimap<std::size_t, std::pair<Labels, bool>>& by_age) {
  const bool is_lone = is_one_process(labels) && labels.front()->job->size.value_or(1) <= 1;
  std::map<std::pair<int, std::uint64_t>, Labels, std::greater<>> stalls;
  for (const Label* label : labels) stalls[{label->job->restart, label->job->stall}].push_back(label);
  for (const auto& [number, members] : stalls) {
    if (!is_lone && (number.second != 0 || !is_one_process(members))) {
      by_age.insert({labels.front()->age, {members, true}});
      continue;
    }
    for (const Label* label : members) by_age.insert({label->age, {{label}, false}});
  }
}

std::optional<render::Example> example_in(const fs::path& file) {
  try {
    render::Example example{dump::load(file), {}, shown_path(file)};
    example.verdict = diagnose::diagnose(example.dump);
    return example;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Catalogue catalogue_of(const std::vector<fs::path>& files) {
  Catalogue catalogue;
  auto labels = read_each(files, catalogue.gaps, [](const fs::path& file) {
    const dump::Head head = dump::load_head(file);
    return Label{head.job, {head.process.host, head.process.pid}};
  });
  std::multimap<std::size_t, std::pair<Labels, bool>> by_age;
  std::map<std::string, Labels> jobs;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    std::optional<Label>& label = labels[i];
    if (!label) continue;
    label->age = i;
    if (label->job) jobs[label->job->id].push_back(&*label);
    if (!label->job) by_age.insert({i, {{&*label}, false}});
  }
  for (const auto& [id, members] : jobs) add_job(members, by_age);
  for (const auto& [age, entry] : by_age) {
    Stall& stall = catalogue.stalls.emplace_back(Stall{{}, entry.second});
    for (const Label* label : entry.first) stall.files.push_back(files[label->age]);
  }
  return catalogue;
}

std::optional<Gathered> gather(const std::vector<fs::path>& files, std::vector<std::string>& gaps,
                               const std::function<void()>& step) {
  const auto digests = read_each(files, gaps, [&](const fs::path& file) {
    step();
    return diagnose::job::digest_of(dump::load(file));
  });
  Gathered gathered;
  std::vector<const diagnose::job::Digest*> readable;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (const auto& digest = digests[i]) readable.push_back(&*digest), gathered.files.push_back(files[i]);
  }
  if (readable.empty()) return std::nullopt;
  gathered.job = diagnose::job::judge(readable);
  return gathered;
}

render::ExampleReader examples_of(const Gathered& gathered) {
  return [&gathered](std::size_t example) { return example_in(gathered.files[example]); };
}

std::string report_of(const Gathered& gathered, render::Detail detail, const std::string& search_path) {
  const fs::path& file = gathered.files[gathered.job.groups.front().example];
  const bool is_one_folder = std::ranges::all_of(
      gathered.files, [&](const fs::path& other) { return other.parent_path() == file.parent_path(); });
  const render::Footer footer = is_one_folder ? footer_for_job(example_in(file).value_or(render::Example()).dump,
                                                               fs::absolute(file).parent_path(), search_path, detail)
                                              : render::Footer();
  return render::job_report(gathered.job, detail, footer, examples_of(gathered), names_for_stdout());
}

std::optional<JobNews> news_of_job(const fs::path& folder, const std::string& search_path) {
  std::error_code absent;
  Catalogue catalogue = catalogue_of(fs::is_directory(folder, absent) ? dump::list(folder) : std::vector<fs::path>());
  const auto stall = std::ranges::find_if(catalogue.stalls, &Stall::of_job);
  std::optional<Gathered> gathered =
      stall != catalogue.stalls.end() ? gather(stall->files, catalogue.gaps, [] {}) : std::nullopt;
  if (!gathered) return std::nullopt;
  std::ranges::copy(catalogue.gaps, std::back_inserter(gathered->job.gaps));
  return JobNews{gathered->job.verdict, report_of(*gathered, render::Detail::brief, search_path),
                 gathered->job.processes};
}

}  // namespace cuhang::cli
