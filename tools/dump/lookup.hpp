// Finds things in a dump by the numbers that refer to them. Each returns null for what the dump lacks.
#pragma once

#include <algorithm>
#include <span>

#include "dump/dump.hpp"

namespace cuhang::dump {

template <class T, class Key>
const T* find_by(const std::vector<T>& all, Key T::*member, std::type_identity_t<Key> key) {
  const auto found = std::find_if(all.begin(), all.end(), [&](const T& one) { return one.*member == key; });
  return found == all.end() ? nullptr : &*found;
}

inline const Stream* find_stream(const Dump& dump, std::uint64_t id) { return find_by(dump.streams, &Stream::id, id); }
inline const Thread* find_thread(const Dump& dump, std::int64_t id) { return find_by(dump.threads, &Thread::id, id); }
inline const Graph* find_graph(const Dump& dump, std::uint64_t id) { return find_by(dump.graphs, &Graph::id, id); }

// The listed operations that come after that sequence number.
inline std::span<const Operation> operations_after(const Stream& stream, std::uint64_t sequence) {
  const auto later = [](std::uint64_t wanted, const Operation& operation) { return wanted < operation.sequence; };
  return {std::upper_bound(stream.operations.begin(), stream.operations.end(), sequence, later),
          stream.operations.end()};
}

inline std::span<const Operation> unfinished(const Stream& stream) { return operations_after(stream, stream.finished); }

// The head, and what no marker tells apart from it. None if the record dropped the head.
inline std::span<const Operation> candidates_of(const Stream& stream) {
  const auto waiting = unfinished(stream);
  if (waiting.empty() || waiting.front().dropped_before != 0) return {};
  const auto known = std::find_if(waiting.begin(), waiting.end(),
                                  [](const Operation& operation) { return operation.progress != Progress::unknown; });
  return waiting.first(std::max<std::size_t>(known - waiting.begin(), 1));
}

inline const Operation* find_operation(const Stream& stream, std::uint64_t sequence) {
  const auto later = operations_after(stream, sequence - 1);
  return !later.empty() && later.front().sequence == sequence ? &later.front() : nullptr;
}

inline const Operation* find_operation(const Dump& dump, Position position) {
  const Stream* stream = find_stream(dump, position.stream);
  return stream == nullptr ? nullptr : find_operation(*stream, position.sequence);
}

// Also those that the record had no room for.
inline std::uint64_t count_unfinished(const Stream& stream) {
  return stream.queued - std::min(stream.queued, stream.finished);
}

inline std::uint64_t count_unfinished(const Dump& dump) {
  std::uint64_t count = 0;
  for (const Stream& stream : dump.streams) count += count_unfinished(stream);
  return count;
}

// The value of one of the program's variables, or an empty string.
inline std::string setting(const Settings& settings, const std::string& name) {
  const auto found = settings.environment.find(name);
  return found == settings.environment.end() ? "" : found->second;
}

// A host function whose own name is not known goes by the call that queued it.
inline bool names_function(const Operation& operation) {
  const bool is_call = operation.name.starts_with("cuLaunchHost") || operation.name.starts_with("cuStreamAdd");
  return operation.action == Action::kernel || (operation.action == Action::host_function && !is_call);
}

// Visits the stack of everything but threads.
void for_each_site(Dump& dump, auto visit) {
  for (Stream& stream : dump.streams) {
    for (Operation& operation : stream.operations) visit(operation.stack), visit(operation.python_stack);
  }
  for (Graph& graph : dump.graphs) visit(graph.stack);
  for (Communicator& communicator : dump.communicators) {
    visit(communicator.stack);
    for (Exchange& exchange : communicator.exchanges) visit(exchange.stack);
  }
  for (Capture& capture : dump.captures) visit(capture.stack);
  for (Failure& failure : dump.failures) visit(failure.stack);
  for (RunningKernel& kernel : dump.inside ? std::span(dump.inside->kernels) : std::span<RunningKernel>()) {
    for (WarpGroup& group : kernel.groups) visit(group.stack);
  }
  for (Compilation& compilation : dump.compilations) {
    for (Glimpse& glimpse : compilation.glimpses) visit(glimpse.stack);
  }
  if (dump.crash) visit(dump.crash->stack);
}

// The driver's call if the thread is in one, else the runtime's.
inline const Call* innermost_call(const Thread& thread) {
  return thread.inner_call ? &*thread.inner_call : thread.call ? &*thread.call : nullptr;
}

// It can wait for the GPU with the driver locked.
inline bool may_hold_driver(const Call& call) {
  return call.action >= Action::kernel || call.action == Action::free || call.action == Action::load;
}

inline bool has_unfinished_work(const Dump& dump) {
  return std::ranges::any_of(dump.streams, [](const Stream& stream) { return stream.finished < stream.queued; });
}

inline bool is_using_cuda(const Dump& dump) {
  return has_unfinished_work(dump) || std::ranges::any_of(dump.threads, innermost_call);
}

}  // namespace cuhang::dump
