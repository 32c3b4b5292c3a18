#include "collect/python/states.hpp"

#include <algorithm>
#include <optional>
#include <unordered_set>

namespace cuhang::collect::python {
namespace {

using cuhang::python::absent;
using cuhang::python::follow;
using cuhang::python::Offset;

constexpr std::size_t most_nodes = 1 << 16;
constexpr int most_readings = 3;

// Where glibc keeps a thread's id in the structure that a pthread_t points to.
#if defined(__aarch64__)
constexpr Offset id_in_pthread = 208;
#else
constexpr Offset id_in_pthread = 720;
#endif

class StateReader {
 public:
  StateReader(const native::Memory& memory, const Build& build, const std::vector<native::ThreadSnapshot>& threads)
      : memory_(memory), runtime_(build.runtime), layout_(build.layout) {
    for (const native::ThreadSnapshot& snapshot : threads) ids_.insert(snapshot.thread.id);
  }

  States read() && {
    for (const Address interpreter : list(runtime_ + layout_.runtime.interpreters, layout_.interpreter.next)) {
      const Address gil = gil_of(interpreter);
      if (gil != 0 && std::ranges::find(states_.gils, gil) == states_.gils.end()) states_.gils.push_back(gil);
      for (const Address state : list(interpreter + layout_.interpreter.threads, layout_.thread.next)) {
        if (const auto id = thread_of(state)) states_.threads.push_back({state, *id});
      }
    }
    return std::move(states_);
  }

 private:
  std::vector<Address> list(Address head, Offset next) {
    std::vector<Address> nodes;
    auto node = memory_.read<Address>(head);
    for (; node && *node != 0 && seen_.size() < most_nodes && seen_.insert(*node).second;
         node = memory_.read<Address>(*node + next)) {
      nodes.push_back(*node);
    }
    if (node != 0) states_.complete = false;
    return nodes;
  }

  Address gil_of(Address interpreter) const {
    if (layout_.runtime.gil != absent) return runtime_ + layout_.runtime.gil;
    return follow(memory_, interpreter + layout_.interpreter.gil);
  }

  // The native id is missing before 3.11, and after a fork some releases keep the parent's.
  std::optional<std::int64_t> thread_of(Address state) const {
    if (layout_.thread.native_id != absent) {
      const auto id = memory_.read<std::int64_t>(state + layout_.thread.native_id);
      if (id && ids_.contains(*id)) return id;
    }
    const auto id = memory_.read<std::int32_t>(follow(memory_, state + layout_.thread.pthread) + id_in_pthread);
    if (id && ids_.contains(*id)) return *id;
    return std::nullopt;
  }

  const native::Memory& memory_;
  Address runtime_;
  const Layout& layout_;
  std::unordered_set<std::int64_t> ids_;
  std::unordered_set<Address> seen_;
  States states_;
};

}  // namespace

States read_states(const native::Memory& memory, const Build& build,
                   const std::vector<native::ThreadSnapshot>& threads) {
  States states = StateReader(memory, build, threads).read();
  for (int attempt = 1; attempt < most_readings && !states.complete; ++attempt) {
    states = StateReader(memory, build, threads).read();
  }
  return states;
}

}  // namespace cuhang::collect::python
