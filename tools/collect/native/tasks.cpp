#include "collect/native/tasks.hpp"

#include <csignal>

#include "collect/native/attendant.hpp"
#include "collect/native/files.hpp"
#include "collect/native/permissions.hpp"

namespace cuhang::collect::native {
namespace {

// `label` is written with the newline before it, since a thread's name may look like a label.
std::string_view field(std::string_view status, std::string_view label) {
  const std::size_t at = status.find(label);
  if (at == std::string_view::npos) return {};
  status.remove_prefix(at + label.size());
  return trim(status.substr(0, status.find('\n')));
}

pid_t parse_id(std::string_view text, pid_t fallback) {
  return static_cast<pid_t>(parse_number(text, 10).value_or(fallback));
}

bool is_alive(pid_t tid) {
  const auto status = read_task_status(tid);
  return status && !status->ended();
}

}  // namespace

std::vector<pid_t> list_tasks(pid_t pid) {
  std::vector<pid_t> tids;
  for (const auto& task : entries_of(proc_path(pid, "task"))) {
    if (const pid_t tid = parse_id(task.filename().native(), 0)) tids.push_back(tid);
  }
  return tids;
}

std::string task_path(pid_t tid, std::string_view entry) {
  return proc_path(tid, "task/" + std::to_string(tid) + "/" + std::string(entry));
}

std::string read_guarded(pid_t tid, record::Favour::Kind entry) {
  using enum record::Favour::Kind;
  std::string text = read_proc_file(task_path(tid, entry == maps ? "maps" : entry == syscall ? "syscall" : "wchan"));
  // A wait channel that is withheld reads as that of a running thread.
  const bool is_withheld =
      entry == wait_channel ? text == "0" && read_proc_file(task_path(tid, "syscall")).empty() : text.empty();
  Attendant* attendant = is_withheld ? Attendant::of(tid) : nullptr;
  return attendant != nullptr ? attendant->read_file(tid, entry) : text;
}

std::optional<TaskStatus> read_task_status(pid_t tid) {
  const std::string text = read_proc_file(task_path(tid, "status"));
  const std::string_view state = field(text, "\nState:");  // "D (disk sleep)"
  if (state.size() < 4) return std::nullopt;
  const std::string_view ids = field(text, "\nNSpid:");  // The innermost namespace comes last.
  return TaskStatus{.letter = state[0],
                    .state = std::string(state.substr(3, state.size() - 4)),
                    .own_id = parse_id(ids.substr(ids.find_last_of(" \t") + 1), tid),
                    .tracer = parse_id(field(text, "\nTracerPid:"), 0),
                    .process = parse_id(field(text, "\nTgid:"), tid),
                    .blocked_signals = parse_number(field(text, "\nSigBlk:"), 16).value_or(0)};
}

std::optional<Usage> read_usage(pid_t tid) {
  const std::string status = read_proc_file(task_path(tid, "status"));
  if (status.empty()) return std::nullopt;
  const std::string times = read_proc_file(task_path(tid, "schedstat"));
  const auto number = [](std::string_view text) { return parse_number(text, 10).value_or(0); };
  return Usage{field(status, "\nState:").starts_with('R'), number(field(status, "\nvoluntary_ctxt_switches:")),
               std::chrono::nanoseconds(number(std::string_view(times).substr(0, times.find(' '))))};
}

std::string read_task_name(pid_t tid) {
  std::string name = read_proc_file(task_path(tid, "comm"));
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

void send_signal(pid_t pid, int signal) {
  if (!is_proc_foreign()) return void(kill(pid, signal));
  if (const auto status = read_task_status(pid)) kill(status->own_id, signal);
}

pid_t living_task(pid_t pid) {
  if (is_alive(pid)) return pid;
  for (const pid_t tid : list_tasks(pid)) {
    if (is_alive(tid)) return tid;
  }
  return pid;
}

}  // namespace cuhang::collect::native
