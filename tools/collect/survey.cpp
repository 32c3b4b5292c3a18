#include "collect/survey.hpp"

#include <fmt/format.h>

#include <thread>
#include <utility>

#include "collect/motion.hpp"
#include "collect/native/family.hpp"
#include "collect/native/usage.hpp"
#include "collect/python/merge.hpp"
#include "collect/python/pytest.hpp"
#include "dump/lookup.hpp"

namespace cuhang::collect {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto short_window = 24ms;
constexpr int looks_in_short_window = 3;
constexpr auto long_window = 300ms;  // A loop that sleeps for a tenth of a second wakes twice in it.
constexpr int looks_in_long_window = 10;
constexpr auto time_for_children = 300ms;
constexpr std::size_t most_children = 64;

void add_python(dump::Thread& thread, const python::PythonThread& python) {
  thread.holds_gil = python.holds_gil;
  thread.waits_for_gil = python.waits_for_gil;
  if (!python.note.empty()) thread.stack_note += (thread.stack_note.empty() ? "" : "; ") + python.note;
}

dump::Stack named(const std::vector<native::Address>& addresses, const std::vector<python::PythonFrame>& frames,
                  const Naming& naming) {
  return python::merge(naming.symbolizer.resolve({addresses}).front(), frames, naming.table, naming.sources);
}

dump::Exception exception_of(const python::PythonException& raised, const Naming& naming) {
  dump::Exception exception{raised.type, raised.message, raised.unhandled};
  if (!raised.frames.empty()) exception.stack = naming.table.stack(named({}, raised.frames, naming));
  return exception;
}

dump::Motion motion_of(const dump::Thread& thread, const Track& track, const Naming& naming) {
  std::vector<dump::Stack> stacks;
  stacks.reserve(track.looks.size());
  for (const Look& look : track.looks) stacks.push_back(named(look.native, look.python, naming));
  return judge_motion(thread, track, stacks, naming.table.code());
}

// Threads that only the record knows go last.
void add_recorded(std::vector<dump::Thread>& threads, std::vector<dump::Thread> recorded) {
  for (dump::Thread& known : recorded) {
    const auto seen = std::ranges::find(threads, known.id, &dump::Thread::id);
    if (seen == threads.end()) {
      threads.push_back(std::move(known));
      continue;
    }
    seen->ranges = std::move(known.ranges);
    seen->call = std::move(known.call);
    seen->inner_call = std::move(known.inner_call);
    seen->recent_calls = std::move(known.recent_calls);
  }
}

}  // namespace

// The watch comes first, because pausing a thread for its stack makes it run.
Survey::Survey(const dump::Dump& dump, pid_t pid) {
  if (pid == 0) return;
  const bool brief = dump.trigger == dump::Trigger::failure || dump::is_using_cuda(dump);
  if (!brief) children_ = native::list_descendants(pid, most_children);
  subjects_.push_back({pid, Watch(pid)});
  for (const dump::Child& child : children_) {
    const auto id = static_cast<pid_t>(child.pid);
    subjects_.push_back({id, Watch(id)});
  }
  test_ = python::current_test(pid);
  const auto began = Clock::now();
  note_usage(pid, dump.taken_at);
  watch(short_window, looks_in_short_window);
  if (!brief && (!children_.empty() || subjects_.front().watch.is_stirring(long_window)))
    watch(long_window, looks_in_long_window);
  note_usage(pid, dump.taken_at + std::chrono::duration<double>(Clock::now() - began).count());
  take_snapshots();
}

void Survey::note_usage(pid_t pid, double at) {
  if (const auto usage = native::usage_of(pid)) usage_.emplace_back(*usage).at = at;
}

void Survey::watch(std::chrono::milliseconds window, int looks) {
  const auto began = Clock::now();
  const auto overdue = [&] { return Clock::now() > began + window * 3 / 2; };
  for (int look = 1; look <= looks && (look <= 2 || !overdue()); ++look) {
    std::this_thread::sleep_until(began + window * look / looks);
    for (Subject& subject : subjects_) subject.watch.look(&subject == subjects_.data() || !overdue());
  }
}

void Survey::take_snapshots() {
  const auto deadline = Clock::now() + time_for_children;
  for (Subject& subject : subjects_) {
    if (Clock::now() > deadline) {
      subject.snapshots = native::describe_threads(subject.pid);
      for (auto& snapshot : subject.snapshots) snapshot.thread.stack_note = "there was no time left to take its stack";
      continue;
    }
    subject.snapshots = native::snapshot_threads(subject.pid);
    subject.interpreter = python::read_python(subject.pid, subject.snapshots);
  }
}

void Survey::fall_back_on(std::int64_t thread, const std::vector<native::Address>& site) {
  if (subjects_.empty() || site.empty()) return;
  for (native::ThreadSnapshot& snapshot : subjects_.front().snapshots) {
    const auto is_in_site = [&](const native::Address& address) { return std::ranges::count(site, address) != 0; };
    const bool falls_short = snapshot.is_cut_short && std::ranges::none_of(snapshot.addresses, is_in_site);
    if (snapshot.thread.id != thread || !(snapshot.addresses.empty() || falls_short)) continue;
    snapshot.addresses = site;
    snapshot.thread.stack_method = "record";
  }
}

std::vector<std::vector<native::Address>> Survey::addresses() const {
  std::vector<std::vector<native::Address>> all;
  for (const Subject& subject : subjects_) {
    for (const native::ThreadSnapshot& snapshot : subject.snapshots) {
      all.push_back(snapshot.addresses);
      const Track* track = subject.watch.track(snapshot.proc_tid);
      if (track == nullptr) continue;
      for (const Look& look : track->looks) all.push_back(look.native);
    }
  }
  return all;
}

std::vector<dump::Thread> Survey::threads_of(const Subject& subject, const Naming& naming) {
  std::vector<dump::Thread> threads;
  for (const native::ThreadSnapshot& snapshot : subject.snapshots) {
    dump::Thread& thread = threads.emplace_back(snapshot.thread);
    const auto known = subject.interpreter.threads.find(thread.id);
    const auto python = known == subject.interpreter.threads.end() ? python::PythonThread{} : known->second;
    add_python(thread, python);
    if (python.exception) thread.exception = exception_of(*python.exception, naming);
    if (const dump::Stack stack = named(snapshot.addresses, python.frames, naming); !stack.empty())
      thread.stack = naming.table.stack(stack);
    if (thread.stack && snapshot.addresses.empty()) thread.stack_method = "python";
    if (const Track* track = subject.watch.track(snapshot.proc_tid)) thread.motion = motion_of(thread, *track, naming);
  }
  return threads;
}

void Survey::write(dump::Dump& dump, const Naming& naming) const {
  if (subjects_.empty() || subjects_.front().snapshots.empty()) {
    dump.gaps.emplace_back("The threads have no stacks, because the process had ended.");
    return;
  }
  const Subject& process = subjects_.front();
  dump.process.python = process.interpreter.version;
  dump.process.test = test_;
  dump.process.usage = usage_;
  if (!process.interpreter.note.empty()) dump.gaps.push_back(process.interpreter.note);
  std::vector<dump::Thread> recorded = std::exchange(dump.threads, threads_of(process, naming));
  add_recorded(dump.threads, std::move(recorded));

  dump.children = children_;
  for (std::size_t i = 0; i < children_.size(); ++i) {
    if (children_[i].ending.empty()) dump.children[i].threads = threads_of(subjects_[i + 1], naming);
  }
  if (children_.size() == most_children)
    dump.gaps.push_back(fmt::format("Only the nearest {} child processes were looked at.", most_children));
}

}  // namespace cuhang::collect
