#include "render/listing.hpp"

#include <fmt/format.h>

#include <functional>

#include "dump/quantities.hpp"
#include "dump/words.hpp"
#include "render/page.hpp"

namespace cuhang::render {
namespace {

using dump::Condition;
using dump::Status;

bool is_troubled(const Status& process) {
  return process.condition >= Condition::slow && process.condition <= Condition::faulted;
}

bool has_rank(const Status& process) { return process.job && process.job->rank; }

std::string detail_of(const Status& process) {
  if (process.condition == Condition::ended) return fmt::format("left a record: cuhang dump {}", process.pid);
  if (!is_troubled(process)) return "";
  const dump::Verdict& verdict = process.verdict;
  const std::string time = verdict.stuck_for == 0 ? "" : ", for " + dump::duration_text(verdict.stuck_for);
  return fmt::format("{}{}{}{}", dump::word_for(verdict.kind), verdict.culprit.empty() ? "" : " ", verdict.culprit,
                     time);
}

std::string label(const char* name, std::string_view value) {
  std::string text = fmt::format(",{}=\"", name);
  for (const char c : printable(value)) text += c == '\\' || c == '"' ? std::string{'\\', c} : std::string{c};
  return text + '"';
}

// Prometheus sets a label `job` of its own.
std::string labels_of(const Status& process) {
  return fmt::format("pid=\"{}\"{}{}{}", process.pid, label("program", process.program),
                     process.job ? label("job_id", process.job->id) : "",
                     has_rank(process) ? label("rank", std::to_string(*process.job->rank)) : "");
}

std::string heading(std::string_view name, const char* help) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, name.ends_with("_total") ? "counter" : "gauge");
}

}  // namespace

std::string process_table(const std::vector<Status>& processes) {
  if (processes.empty()) return "No process is being watched.\n";
  Page page;
  const auto row = [&](const auto&... cells) {
    page.clipped(fmt::format("{:>7} {:>5}  {:<7} {:>14} {:>10}  {}", cells...));
  };
  row("PID", "RANK", "STATE", "LAST PROGRESS", "UNFINISHED", "PROGRAM");
  for (const Status& process : processes) {
    row(process.pid, has_rank(process) ? std::to_string(*process.job->rank) : "-", dump::word_of(process.condition),
        process.condition == Condition::ended ? "-" : dump::duration_text(process.progress_age) + " ago",
        dump::count_text(process.unfinished_operations), process.program);
    page.prose(std::string(15, ' '), detail_of(process));
  }
  return page.text();
}

std::string metrics(const std::vector<Status>& processes) {
  std::vector<Status> living = processes;
  std::erase_if(living, [](const Status& process) { return process.condition == Condition::ended; });
  std::string text =
      heading("cuhang_processes", "Watched processes.") + fmt::format("cuhang_processes {}\n", living.size());
  text += heading("cuhang_state", "1 for the state that a process is in, and 0 for the others.");
  for (const Status& process : living) {
    for (const std::string_view word : dump::condition_words) {
      if (word == dump::word_of(Condition::ended)) continue;
      text += fmt::format("cuhang_state{{{}{}}} {:d}\n", labels_of(process), label("state", word),
                          word == dump::word_of(process.condition));
    }
  }
  text += heading("cuhang_verdict_info", "The verdict on a process that is slow, stuck or faulted.");
  for (const Status& process : living) {
    if (!is_troubled(process)) continue;
    text += fmt::format("cuhang_verdict_info{{{}{}{}}} 1\n", labels_of(process),
                        label("kind", dump::word_for(process.verdict.kind)), label("culprit", process.verdict.culprit));
  }
  const auto series = [&](const char* name, const char* help, auto value) {
    text += heading(name, help);
    for (const Status& process : living)
      text += fmt::format("{}{{{}}} {}\n", name, labels_of(process), std::invoke(value, process));
  };
  series("cuhang_stall_seconds", "How long the present stall has lasted, or 0.",
         [](const Status& process) { return is_troubled(process) ? process.verdict.stuck_for : 0; });
  series("cuhang_progress_age_seconds", "Time since GPU work last finished.", &Status::progress_age);
  series("cuhang_unfinished_operations", "Operations that are queued or running.", &Status::unfinished_operations);
  series("cuhang_kernel_launches_total", "Kernels launched.", &Status::kernel_launches);
  series("cuhang_allocated_bytes", "GPU memory that the process has allocated.", &Status::allocated_bytes);
  return text;
}

}  // namespace cuhang::render
