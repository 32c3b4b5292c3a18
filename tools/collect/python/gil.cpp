#include "collect/python/gil.hpp"

#include <pthread.h>
#include <sys/syscall.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "collect/native/system_call.hpp"

namespace cuhang::collect::python {
namespace {

constexpr Address locks_size = 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t));
constexpr int most_looks = 20;
constexpr std::chrono::microseconds between_looks{700};

// The two are neighbours in the GIL, and are read at once so that they belong together.
struct Ownership {
  Address last_holder;
  std::int32_t locked;
};

std::set<std::int64_t> read_holders(const native::Memory& memory, const Layout& layout, const States& states) {
  std::set<std::int64_t> holders;
  for (const Address gil : states.gils) {
    const auto ownership = memory.read<Ownership>(gil + layout.gil_holder());
    if (!ownership || ownership->locked != 1) continue;
    const auto state = std::ranges::find(states.threads, ownership->last_holder, &ThreadState::address);
    if (state != states.threads.end()) holders.insert(state->thread);
  }
  return holders;
}

// A timed wait that ptrace interrupted goes on as restart_syscall, with its arguments unchanged.
bool sleeps_on_gil(const native::KernelEntry& entry, const Layout& layout, const States& states) {
  const long number = entry.number.value_or(-1);
  if (number != SYS_futex && number != SYS_restart_syscall) return false;
  return std::ranges::any_of(states.gils,
                             [&](Address gil) { return entry.arguments[0] - (gil + layout.gil_locks()) < locks_size; });
}

}  // namespace

GilUse read_gil_use(const native::Memory& memory, const Layout& layout, const States& states,
                    const std::vector<native::ThreadSnapshot>& threads) {
  GilUse use{.holders = read_holders(memory, layout, states)};
  std::vector<const native::ThreadSnapshot*> undecided;
  for (const native::ThreadSnapshot& snapshot : threads) {
    if (!use.holders.contains(snapshot.thread.id)) undecided.push_back(&snapshot);
  }

  // A waiter wakes every 5 ms to ask for the GIL, and shows no system call until it sleeps again.
  const int looks = use.holders.empty() ? 1 : most_looks;
  for (int look = 0; look < looks && !undecided.empty(); ++look) {
    if (look > 0) std::this_thread::sleep_for(between_looks);
    std::erase_if(undecided, [&](const native::ThreadSnapshot* snapshot) {
      const auto entry = native::read_kernel_entry(snapshot->proc_tid);
      if (entry && sleeps_on_gil(*entry, layout, states)) use.waiters.insert(snapshot->thread.id);
      return entry.has_value();
    });
  }
  return use;
}

}  // namespace cuhang::collect::python
