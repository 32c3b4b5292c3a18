#include "diagnose/host.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/host_waits.hpp"
#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/owners.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Dump;
using End = Trail::End;

constexpr std::size_t most_dead_children = 3;

std::optional<std::int64_t> lock_owner(const Actor& actor) {
  return actor.thread->lock ? actor.thread->lock->owner : std::nullopt;
}

bool polls_baton(const Dump& dump, const Actor& actor) { return waits_inside(dump, *actor.thread, "/file_baton.py"); }

std::string place_text(const Actor& actor) {
  if (actor.frame == nullptr) return "";
  const dump::Frame& frame = *actor.frame;
  std::string function = frame.language == dump::Language::python ? frame.symbol : dump::short_name(frame.symbol);
  if (frame.file.empty()) return function;
  return fmt::format("{} ({}:{})", function, dump::file_name(frame.file), frame.line);
}

std::string title_of(const Dump& dump, const Actor& actor) {
  if (actor.child == nullptr)
    return actor.thread == dump.threads.data() ? "The main thread" : fmt::format("Thread {}", actor.thread->id);
  if (actor.thread == actor.child->threads.data()) return fmt::format("Child process {}", actor.child->pid);
  return fmt::format("Thread {} of child process {}", actor.thread->id, actor.child->pid);
}

std::string lock_text(const Actor& actor) {
  const dump::Lock lock = actor.thread->lock.value_or(dump::Lock{});
  if (actor.activity == Activity::file_lock) {
    return "the lock on " + lock.name + (lock.owner ? fmt::format(", which process {} holds", *lock.owner) : "");
  }
  if (!lock.owner) return "a lock";
  if (lock.owner == actor.thread->id) return fmt::format("mutex {}, which it holds itself", lock.name);
  return fmt::format("mutex {}, which thread {} holds", lock.name, *lock.owner);
}

std::string rest_text(const dump::Thread& thread) {
  if (thread.system_call.ends_with("nanosleep")) return "sleeps";
  if (thread.file == "standard input") return "waits for standard input";
  if (thread.system_call.empty()) return "waits in the kernel";
  return "waits in " + thread.system_call + (thread.file.empty() ? "" : " on " + thread.file);
}

std::string activity_text(const Actor& actor) {
  switch (actor.activity) {
    case Activity::working: return "is busy on the CPU";
    case Activity::in_cuda: return "is inside a CUDA call";
    case Activity::resting: return rest_text(*actor.thread);
    case Activity::spinning: return "spins in one place";
    case Activity::polling: return "keeps waking and going back to sleep";
    case Activity::stopped: return "has been stopped by a signal";
    case Activity::lock:
    case Activity::file_lock: return "waits for " + lock_text(actor);
    case Activity::child: return "waits for a child process";
    case Activity::join: return "waits for a thread to end";
    case Activity::pipe: return "waits on a pipe";
    case Activity::queue: break;
  }
  return "waits on a queue, a future or a condition";
}

std::string sentence_about(const Dump& dump, const Actor& actor) {
  const std::string place = place_text(actor);
  return fmt::format("{}{} {}.", title_of(dump, actor), place.empty() ? "" : ", in " + place + ",",
                     activity_text(actor));
}

std::string death_text(const dump::Child& child) {
  return fmt::format("Child process {} ({}) {}.", child.pid, child.name, child.ending);
}

std::string summary_of(const Dump& dump, const Trail& trail) {
  const std::string lead = !dump.process.recorded            ? ""
                           : dump::has_unfinished_work(dump) ? "Only ignored kernels are running. "
                                                             : "The GPU is idle. ";
  if (trail.end == End::cycle && trail.actors.size() > 1)
    return lead + "Threads are deadlocked: each waits for a lock that another of them holds.";
  const std::string root = sentence_about(dump, trail.actors.back());
  return lead + root + (trail.dead_child != nullptr ? " " + death_text(*trail.dead_child) : "");
}

bool may_have_inherited_lock(const Trail& trail) {
  const Actor& root = trail.actors.back();
  return trail.end == End::stuck && root.child != nullptr && root.activity == Activity::lock;
}

std::string advice_for_activity(const Actor& root) {
  switch (root.activity) {
    case Activity::spinning: return "Check the loop's exit condition, unless this is just a long computation.";
    case Activity::polling:
      return "See what the loop is waiting for. If it is a lock file that a killed run left behind, remove the file.";
    case Activity::stopped: return fmt::format("Let it go on with: kill -CONT {}", root.thread->id);
    case Activity::lock: return "Find the code that takes this lock and, on some path, does not release it.";
    case Activity::file_lock:
      if (const auto holder = lock_owner(root))
        return fmt::format("See what process {0} is doing with: cuhang dump {0}. Its end frees the lock.", *holder);
      return "Find the process that holds the file, which may be on another machine, with lslocks or fuser.";
    case Activity::child:
    case Activity::join:
    case Activity::pipe:
    case Activity::queue: return "Look at the stack of the thread or process that should end this wait.";
    case Activity::working:
    case Activity::in_cuda:
    case Activity::resting: break;
  }
  return "";
}

std::string advice_for(const Dump& dump, const Trail& trail) {
  const Actor& root = trail.actors.back();
  if (trail.end == End::cycle) {
    return lock_owner(root) == root.thread->id
               ? "Release the mutex before taking it again, or make it recursive."
               : "Take the locks in the same order everywhere, or together with std::scoped_lock.";
  }
  if (trail.dead_child != nullptr)
    return "Find out why the child ended (signal 9 often means that memory ran out), and give this wait a timeout.";
  if (polls_baton(dump, root)) {
    return "If no other process is building the extension, remove the file \"lock\" from its build folder, which is "
           "under TORCH_EXTENSIONS_DIR or ~/.cache/torch_extensions.";
  }
  if (may_have_inherited_lock(trail)) {
    return "If the child was forked, start it afresh instead: multiprocessing.set_start_method(\"spawn\"), or "
           "multiprocessing_context=\"spawn\" for a DataLoader.";
  }
  if (trail.actors.size() > 1 && lock_owner(trail.actors.end()[-2]) && root.activity != Activity::lock)
    return "Release the lock before this wait.";
  if (trail.end == End::stuck) return advice_for_activity(root);
  return dump.trigger == dump::Trigger::stall ? "If such a pause is normal, raise CUHANG_IDLE_TIMEOUT." : "";
}

bool waits_for_nobody(const Dump& dump, const Actor& root) {
  const auto runs_python = [&](const dump::Thread& thread) {
    const auto is_python = [&](std::size_t frame) {
      return dump.code.frames[frame].language == dump::Language::python;
    };
    return thread.stack && std::ranges::any_of(dump.code.stacks[*thread.stack], is_python);
  };
  const auto has_stack = [](const dump::Thread& thread) { return thread.stack.has_value(); };
  return root.activity == Activity::queue && dump.children.empty() &&
         waits_inside(dump, *root.thread, "/threading.py") && std::ranges::all_of(dump.threads, has_stack) &&
         std::ranges::count_if(dump.threads, runs_python) == 1;
}

std::vector<std::string> notes_for(const Dump& dump, const Trail& trail) {
  std::vector<std::string> notes;
  for (const dump::Child& child : dump.children) {
    if (!child.ending.empty() && &child != trail.dead_child && notes.size() < most_dead_children)
      notes.push_back(death_text(child));
  }
  if (may_have_inherited_lock(trail) && dump.counts.forks != 0) {
    notes.emplace_back(
        "The process forked after CUDA had started. A forked child has none of the other threads, so a lock that one "
        "of them held at that moment stays locked in it for ever.");
  }
  if (polls_baton(dump, trail.actors.back()))
    notes.emplace_back(
        "PyTorch's FileBaton waits for a lock file to go away. A build that is killed leaves it behind.");
  if (waits_for_nobody(dump, trail.actors.back())) {
    notes.emplace_back(
        "No other thread runs Python, and there is no child process. A thread that was to end this wait may have died "
        "of "
        "an exception: look for its traceback in the log.");
  }
  if (trail.end == End::working && !works(trail.actors.back()))
    notes.emplace_back("Another thread or a child process is at work, so the wait may yet end.");
  return notes;
}

dump::Waiter waiter_for(const Actor& actor, double since) {
  const dump::Thread& thread = *actor.thread;
  if (actor.activity == Activity::polling) return {thread.id, "in a loop", true, since};
  if (actor.activity == Activity::lock) return {thread.id, "a wait for a lock", false, since};
  return {thread.id, thread.system_call.empty() ? "host code" : thread.system_call, false, since};
}

// Without a record, nothing says that the wait has lasted for longer than it was watched.
bool speaks_for_itself(const Trail& trail) {
  const bool waits_for_answer = trail.actors.back().activity != Activity::polling;
  return (trail.dead_child != nullptr && waits_for_answer) ||
         std::ranges::any_of(trail.actors, [](const Actor& actor) { return lock_owner(actor).has_value(); });
}

bool is_stall(const Dump& dump, const Trail& trail, bool must_explain) {
  if (must_explain && dump.trigger == dump::Trigger::stall) return true;
  if (trail.end == End::working) return false;
  if (dump.process.recorded && dump.taken_at - dump.process.active_at < least_idle_time) return false;
  return must_explain || (trail.end != End::resting && (dump.process.recorded || speaks_for_itself(trail)));
}

}  // namespace

std::string describe_host(const Dump& dump) {
  const Trail trail = follow_main_thread(dump);
  return trail.actors.empty() ? "" : sentence_about(dump, trail.actors.front());
}

std::optional<dump::Verdict> host_stall(const Dump& dump, bool must_explain) {
  if (dump.process.state != dump::ProcessState::running) return std::nullopt;
  const Trail trail = follow_main_thread(dump);
  if (trail.actors.empty() || !is_stall(dump, trail, must_explain)) return std::nullopt;

  const double since = dump.process.active_at;
  dump::Verdict verdict{dump::Kind::host_stall, dump::State::stuck, "", summary_of(dump, trail), dump.taken_at - since};
  for (const Actor& actor : trail.actors) {
    if (actor.frame != nullptr && (actor.runs_user_code || verdict.culprit.empty()))
      verdict.culprit = place_text(actor);
    if (actor.child == nullptr) verdict.waiters.push_back(waiter_for(actor, since));
    if (trail.actors.size() > 1) verdict.chain.push_back(sentence_about(dump, actor));
  }
  if (verdict.culprit.empty()) verdict.culprit = fmt::format("thread {}", trail.actors.back().thread->id);
  verdict.notes = notes_for(dump, trail);
  verdict.advice = advice_for(dump, trail);
  return verdict;
}

}  // namespace cuhang::diagnose
