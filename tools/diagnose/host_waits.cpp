#include "diagnose/host_waits.hpp"

#include <algorithm>

#include "dump/lookup.hpp"
#include "dump/owners.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Dump;
using dump::Frame;
using dump::Motion;
using dump::Thread;
using End = Trail::End;
using Words = std::initializer_list<std::string_view>;

template <class T>
bool is_one_of(const std::type_identity_t<T>& value, std::initializer_list<T> all) {
  return std::ranges::find(all, value) != all.end();
}

// Whether the test holds for a frame that the user's innermost one called, directly or not.
template <class Test>
bool any_callee(const Dump& dump, const Thread& thread, const Test& test) {
  if (!thread.stack) return false;
  const dump::Stack& stack = dump.code.stacks[*thread.stack];
  const std::vector<dump::Owner> owners = dump::owners(dump.code, stack);
  for (std::size_t i = 0; i < stack.size() && owners[i] != dump::Owner::user; ++i) {
    if (test(dump.code.frames[stack[i]])) return true;
  }
  return false;
}

bool waits_inside_any(const Dump& dump, const Thread& thread, Words files) {
  return std::ranges::any_of(files, [&](std::string_view file) { return waits_inside(dump, thread, file); });
}

bool calls(const Dump& dump, const Thread& thread, Words parts) {
  return any_callee(dump, thread, [&](const Frame& frame) {
    return std::ranges::any_of(parts, [&](auto part) { return frame.symbol.find(part) != std::string::npos; });
  });
}

// Python builds its queues, events and joins out of plain locks, so only its frames tell them apart.
Activity futex_activity(const Dump& dump, const Thread& thread) {
  if (calls(dump, thread,
            {"pthread_join", "pthread_clockjoin", "thread::join", "Thread.join", "_wait_for_tstate_lock"}))
    return Activity::join;
  if (waits_inside(dump, thread, "/threading.py") && calls(dump, thread, {"_shutdown"})) return Activity::join;
  if (waits_inside_any(dump, thread, {"/threading.py", "/queue.py", "/futures/thread.py"})) return Activity::queue;
  if (calls(dump, thread, {"SimpleQueue", "simplequeue"})) return Activity::queue;
  const bool in_python = !dump::user_place(dump.code, thread.stack).python.empty();
  const bool native_lock = calls(dump, thread, {"pthread_mutex_", "pthread_rwlock_", "__lll_lock_wait"});
  const bool signalled = calls(dump, thread, {"pthread_cond_", "condition_variable", "__atomic_futex"});
  return native_lock || (in_python && !signalled) ? Activity::lock : Activity::queue;
}

Activity sleeper_activity(const Dump& dump, const Thread& thread) {
  const std::string_view call = thread.system_call;
  if (thread.lock && thread.lock->kind == "mutex") return Activity::lock;
  if (thread.lock && thread.lock->kind == "file lock") return Activity::file_lock;
  if (is_one_of(call, Words{"wait4", "waitid"}) || waits_inside_any(dump, thread, {"/subprocess.py", "/popen_fork.py"}))
    return Activity::child;
  if (waits_inside_any(dump, thread, {"/multiprocessing/queues.py", "/multiprocessing/synchronize.py"}))
    return Activity::queue;
  if (thread.lock) return futex_activity(dump, thread);
  if (call.starts_with("accept")) return Activity::resting;
  if (thread.file.starts_with("pipe:") || waits_inside(dump, thread, "/multiprocessing/connection.py"))
    return Activity::pipe;
  // Before 3.11, Python sleeps in select.
  const bool sleeps = is_one_of(call, Words{"nanosleep", "clock_nanosleep", "select", "pselect6"}) &&
                      !waits_inside(dump, thread, "/selectors.py");
  const bool between_sleeps = call.empty();
  return thread.motion == Motion::polling && (sleeps || between_sleeps) ? Activity::polling : Activity::resting;
}

Activity activity_of(const Dump& dump, const Thread& thread) {
  if (thread.state == "stopped") return Activity::stopped;
  if (dump::innermost_call(thread) != nullptr) return Activity::in_cuda;
  if (thread.motion == Motion::spinning) return Activity::spinning;
  const bool runs = thread.state == "running" && thread.motion != Motion::polling;
  if (thread.motion == Motion::moving || runs) return Activity::working;
  return thread.waits_for_gil && thread.motion != Motion::polling ? Activity::queue : sleeper_activity(dump, thread);
}

Actor actor_of(const Dump& dump, const Thread& thread, const dump::Child* child) {
  Actor actor{&thread, child, activity_of(dump, thread)};
  if (!thread.stack) return actor;
  const std::vector<dump::Owner> owners = dump::owners(dump.code, dump.code.stacks[*thread.stack]);
  actor.runs_user_code = std::ranges::find(owners, dump::Owner::user) != owners.end();
  const auto own = std::ranges::find(owners, dump::Owner::user);
  if (actor.runs_user_code && std::find(owners.begin(), own, dump::Owner::cuda) != own)
    actor.activity = Activity::in_cuda;
  const dump::Place place = dump::user_place(dump.code, thread.stack);
  const auto with_source = std::ranges::find_if(place.native, [](const Frame* frame) { return !frame->file.empty(); });
  if (!place.native.empty()) actor.frame = place.native.front();
  if (!place.python.empty()) actor.frame = place.python.front();
  if (with_source != place.native.end() && place.python.empty()) actor.frame = *with_source;
  return actor;
}

class Tracker {
 public:
  explicit Tracker(const Dump& dump) : dump_(dump) {
    for (const Thread& thread : dump.threads) add(thread, nullptr);
    for (const dump::Child& child : dump.children) {
      for (const Thread& thread : child.threads) add(thread, &child);
    }
  }

  Trail follow() && {
    const bool has_main_thread = !actors_.empty() && !actors_.front().thread->state.empty();
    for (const Actor* next = has_main_thread ? actors_.data() : nullptr; next != nullptr; next = step(*next)) {
      if (is_on_trail(*next)) return trail_.end = End::cycle, std::move(trail_);
      trail_.actors.push_back(*next);
    }
    return std::move(trail_);
  }

 private:
  void add(const Thread& thread, const dump::Child* child) {
    const Actor actor = actor_of(dump_, thread, child);
    // NCCL's own threads are busy while they wait, and end no wait of the program's.
    const bool is_helper =
        dump::is_cuhang_thread(thread.name) || (!actor.runs_user_code && is_inside_nccl(dump_, thread));
    if (!is_helper || &thread == dump_.threads.data()) actors_.push_back(actor);
  }

  [[nodiscard]] bool is_on_trail(const Actor& actor) const {
    return dump::find_by(trail_.actors, &Actor::thread, actor.thread) != nullptr;
  }

  [[nodiscard]] std::int64_t pid_of(const Actor& actor) const {
    return actor.child != nullptr ? actor.child->pid : dump_.process.pid;
  }

  const Actor* end_with(End end) {
    trail_.end = end;
    return nullptr;
  }

  // Whom the actor waits for; or null, having noted how the trail ends.
  const Actor* step(const Actor& actor) {
    if (works(actor)) return end_with(End::working);
    if (actor.thread->lock && actor.thread->lock->owner) return owner_of(actor);
    // One that rests while it holds a lock still keeps the others from it.
    if (actor.activity == Activity::resting) return end_with(came_through_lock() ? End::stuck : End::resting);
    if (is_one_of(actor.activity, {Activity::stopped, Activity::file_lock})) return nullptr;
    return likeliest_awaited(actor);
  }

  [[nodiscard]] bool came_through_lock() const {
    const Thread* before = trail_.actors.size() < 2 ? nullptr : trail_.actors.end()[-2].thread;
    return before != nullptr && before->lock && before->lock->owner;
  }

  // A process holds a file lock, and its main thread stands for it.
  [[nodiscard]] const Actor* owner_of(const Actor& waiter) const {
    const std::int64_t owner = waiter.thread->lock->owner.value_or(0);
    const auto found = std::ranges::find_if(actors_, [&](const Actor& other) {
      if (waiter.activity == Activity::file_lock) return pid_of(other) == owner && other.child != waiter.child;
      return other.thread->id == owner && other.child == waiter.child;
    });
    return found == actors_.end() ? nullptr : &*found;
  }

  [[nodiscard]] bool may_wait_for(const Actor& waiter, const dump::Child* child) const {
    const std::string& named = waiter.thread->file;
    // The bound is for a damaged dump, in which a process may be its own ancestor.
    for (std::size_t depth = 0; child != nullptr && depth < dump_.children.size(); ++depth) {
      if (child->parent == pid_of(waiter))
        return !named.starts_with("process ") || named == "process " + std::to_string(child->pid);
      child = dump::find_by(dump_.children, &dump::Child::pid, child->parent);
    }
    return false;
  }

  [[nodiscard]] bool may_wait_for(const Actor& waiter, const Actor& other) const {
    if (is_on_trail(other)) return false;
    if (other.child == waiter.child) return waiter.activity != Activity::child;
    return waiter.activity != Activity::join && may_wait_for(waiter, other.child);
  }

  template <class Test>
  [[nodiscard]] const Actor* find_awaited(const Actor& waiter, const Test& test) const {
    const auto found =
        std::ranges::find_if(actors_, [&](const Actor& other) { return test(other) && may_wait_for(waiter, other); });
    return found == actors_.end() ? nullptr : &*found;
  }

  // Only of a wait for a child is it certain enough whom it is for.
  const Actor* excused_by(const Actor& other, const Actor& waiter, End end) {
    return waiter.activity == Activity::child ? &other : end_with(end);
  }

  // The kernel does not know who will end such a wait, so anyone who may yet do so clears it of being a stall.
  const Actor* likeliest_awaited(const Actor& waiter) {
    const auto is_locked_out = [](const Actor& other) {
      const bool locked = is_one_of(other.activity, {Activity::lock, Activity::file_lock});
      return other.activity == Activity::stopped || (locked && other.runs_user_code);
    };
    const auto elsewhere = [&](auto test) {
      return [&, test](const Actor& other) { return other.child != waiter.child && test(other); };
    };
    const bool passive = !is_one_of(waiter.activity, {Activity::lock, Activity::spinning, Activity::polling});
    if (const Actor* worker = find_awaited(waiter, elsewhere(works))) return excused_by(*worker, waiter, End::working);
    if (const Actor* worker = find_awaited(waiter, elsewhere(is_locked_out)); worker != nullptr && passive)
      return worker;
    if (find_awaited(waiter, works) != nullptr) return end_with(End::working);
    if (const Actor* thread = find_awaited(waiter, is_locked_out); thread != nullptr && passive) return thread;
    if (is_one_of(waiter.activity, {Activity::lock, Activity::spinning})) return nullptr;
    return among_the_idle(waiter);
  }

  const Actor* among_the_idle(const Actor& waiter) {
    const auto matters = [&](const Actor& other) { return other.runs_user_code || waiter.activity == Activity::child; };
    const auto rests = [&](const Actor& other) { return other.activity == Activity::resting && matters(other); };
    if (const Actor* sleeper = find_awaited(waiter, rests); sleeper != nullptr && !came_through_lock())
      return excused_by(*sleeper, waiter, End::resting);
    for (const dump::Child& child : dump_.children) {
      if (child.state == dump::ProcessState::ended && may_wait_for(waiter, &child)) trail_.dead_child = &child;
    }
    if (trail_.dead_child != nullptr || waiter.activity == Activity::polling) return nullptr;
    // One that keeps waking in a queue may be getting an item each time.
    if (waiter.thread->motion == Motion::polling && waiter.activity == Activity::queue) return end_with(End::resting);
    return find_awaited(waiter, [&](const Actor& other) {
      const bool loops = is_one_of(other.activity, {Activity::spinning, Activity::polling});
      const bool awaited_as_whole = is_one_of(waiter.activity, {Activity::child, Activity::join});
      return matters(other) &&
             (awaited_as_whole ? loops || other.runs_user_code : loops && other.child != waiter.child);
    });
  }

  const Dump& dump_;
  std::vector<Actor> actors_;
  Trail trail_;
};

}  // namespace

Trail follow_main_thread(const Dump& dump) { return Tracker(dump).follow(); }

bool waits_inside(const Dump& dump, const Thread& thread, std::string_view file) {
  return any_callee(dump, thread, [&](const Frame& frame) {
    return frame.language == dump::Language::python && frame.file.ends_with(file);
  });
}

bool is_inside_nccl(const Dump& dump, const Thread& thread) {
  const auto is_nccl = [&](const Frame& frame) { return dump::module_name(dump.code, frame).starts_with("libnccl"); };
  return (thread.call && thread.call->name.starts_with("nccl")) || any_callee(dump, thread, is_nccl) ||
         calls(dump, thread, {"ProcessGroupNCCL", "NCCLComm", "cuda::nccl::"});
}

bool waits_for_other_ranks(const Dump& dump, const Thread& thread) {
  const auto is_mpi = [&](std::size_t frame) {
    return dump::module_name(dump.code, dump.code.frames[frame]).starts_with("libmpi");
  };
  return (thread.stack && std::ranges::any_of(dump.code.stacks[*thread.stack], is_mpi)) ||
         calls(dump, thread, {"gloo::", "Gloo", "Store::", "c10d::Work::wait"});
}

}  // namespace cuhang::diagnose
