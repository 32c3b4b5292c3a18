#include "collect/python/threads.hpp"

#include <chrono>

#include "collect/python/gil.hpp"
#include "collect/python/runtime.hpp"
#include "collect/python/stack.hpp"
#include "collect/python/states.hpp"

namespace cuhang::collect::python {
namespace {

constexpr std::chrono::seconds time_allowed{2};

void add_stacks(PythonThreads& result, const native::Memory& memory, const Build& build, const States& states) {
  const auto deadline = std::chrono::steady_clock::now() + time_allowed;
  for (const ThreadState& state : states.threads) {
    PythonThread& thread = result.threads[state.thread];
    if (std::chrono::steady_clock::now() > deadline) {
      thread.note = "there was no time left to read its Python stack";
      continue;
    }
    const PythonStack stack = read_stack(memory, build, state.address);
    thread.frames.insert(thread.frames.end(), stack.frames.begin(), stack.frames.end());
    if (!stack.note.empty()) thread.note = stack.note;
    if (!thread.exception) thread.exception = handled_exception(memory, build, state.address);
  }
}

}  // namespace

PythonThreads read_python(pid_t pid, const std::vector<native::ThreadSnapshot>& threads) {
  const native::Memory memory(pid);
  const Runtime runtime = find_runtime(pid, memory);
  PythonThreads result{.version = runtime.version, .note = runtime.note};
  if (runtime.build.support != cuhang::python::Support::supported) return result;

  const States states = read_states(memory, runtime.build, threads);
  if (!states.complete) result.note = "some Python stacks may be missing: the interpreter's list of threads is damaged";
  const GilUse gil = read_gil_use(memory, runtime.build.layout, states, threads);
  for (const std::int64_t id : gil.holders) result.threads[id].holds_gil = true;
  for (const std::int64_t id : gil.waiters) result.threads[id].waits_for_gil = true;
  add_stacks(result, memory, runtime.build, states);
  if (auto last = unhandled_exception(memory, runtime.build); last && !threads.empty())
    result.threads[threads.front().thread.id].exception = std::move(last);
  return result;
}

Glancer::Glancer(pid_t pid) : memory_(pid), runtime_(std::make_unique<Runtime>(find_runtime(pid, memory_))) {}

Glancer::~Glancer() = default;

std::map<std::int64_t, std::vector<PythonFrame>> Glancer::glance(
    const std::vector<native::ThreadSnapshot>& threads) const {
  std::map<std::int64_t, std::vector<PythonFrame>> frames;
  if (runtime_->build.support != cuhang::python::Support::supported) return frames;
  for (const native::ThreadSnapshot& snapshot : threads) frames.try_emplace(snapshot.thread.id);
  for (const ThreadState& state : read_states(memory_, runtime_->build, threads).threads) {
    const auto wanted = frames.find(state.thread);
    if (wanted != frames.end() && wanted->second.empty())
      wanted->second = read_stack(memory_, runtime_->build, state.address).frames;
  }
  return frames;
}

}  // namespace cuhang::collect::python
