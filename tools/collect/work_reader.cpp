#include "collect/work_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "collect/native/demangle.hpp"
#include "collect/values.hpp"
#include "dump/lookup.hpp"
#include "dump/names.hpp"

namespace cuhang::collect {
namespace {

using dump::Progress;

std::uint64_t beyond(std::uint64_t sequence, std::uint64_t base) { return sequence - std::min(sequence, base); }

bool is_in_flight(const record::Call& call) { return call.invocation.type != 0 && call.ended_at == 0; }

dump::Launch launch_of(const record::Invocation& invocation) {
  const auto cells = value_from<record::LaunchCells>(bytes_of(invocation.cells));
  const record::Geometry& geometry = cells.geometry;
  return {geometry.grid, geometry.block, geometry.shared_bytes,
          cells.blocks_that_fit == 0 ? std::nullopt : std::optional(cells.blocks_that_fit)};
}

// The head and whatever no marker tells apart from it are unknown, as is everything that no marker has answered for.
void settle_progress(dump::Stream& stream, const record::Stream& raw,
                     std::span<const record::Operation* const> listed) {
  const std::uint64_t head = stream.finished + 1;
  const auto waiting = dump::unfinished(stream);
  const bool answered = waiting.empty() || (raw.checked_at != 0 && stream.checked_at >= waiting.front().queued_at);
  std::uint64_t last_candidate = head;
  Progress at_head = Progress::first;
  for (const record::Operation* operation : listed) {
    const std::uint64_t sequence = beyond(operation->position.sequence, raw.base);
    if (sequence == head && operation->has_start_marker != 0) at_head = Progress::waiting;
    if (sequence > head && sequence - head <= operation->blurred) last_candidate = sequence;
  }
  // The marker that would show its end may have been dropped with the operation after it.
  const auto later = dump::operations_after(stream, last_candidate);
  if (!later.empty() && later.front().dropped_before != 0) last_candidate = later.front().sequence;
  for (dump::Operation& operation : stream.operations) {
    if (operation.sequence < head) {
      operation.progress = Progress::finished;
    } else if (stream.error || !answered) {
      operation.progress = Progress::unknown;
    } else if (operation.sequence > last_candidate) {
      operation.progress = Progress::queued;
    } else {
      operation.progress = last_candidate != head            ? Progress::unknown
                           : raw.started == raw.finished + 1 ? Progress::started
                                                             : at_head;
    }
  }
}

}  // namespace

WorkReader::WorkReader(const record::Record& record)
    : record_(record), store_(record), types_(text_in(record.call_types)) {
  for (const record::Stream& stream : record.streams) {
    if (stream.id != 0 && stream.kind == record::StreamKind::legacy) legacy_bases_[stream.context] = stream.base;
  }
}

double WorkReader::time(record::Nanoseconds at) const {
  const double nanoseconds = static_cast<double>(at) - static_cast<double>(record_.header.began_at);
  return std::max(0.0, std::round(nanoseconds / 1e3) / 1e6);
}

WorkReader::Kernel& WorkReader::kernel(record::Ref ref) {
  const auto [found, added] = kernels_.try_emplace(ref);
  if (added) {
    found->second.name = native::demangle(store_.kernel_symbol(ref));
    found->second.parameter_types = dump::parameter_types(found->second.name);
  }
  return found->second;
}

std::optional<std::size_t> WorkReader::site(record::Ref native, record::Ref python) {
  if (native == 0 && python == 0) return std::nullopt;
  const auto [found, added] = site_numbers_.try_emplace({native, python}, sites_.size());
  if (added) sites_.push_back({store_.native_stack(native), store_.python_stack(python)});
  return found->second;
}

// A position from before the slot changed hands has finished, and its stream is gone.
std::optional<dump::Position> WorkReader::position(record::Position raw) const {
  if (raw.stream == 0 || raw.stream > record::max_streams) return std::nullopt;
  const record::Stream& stream = record_.streams[raw.stream - 1];
  if (stream.id == 0 || raw.sequence < stream.base) return std::nullopt;
  return dump::Position{stream.id, raw.sequence - stream.base};
}

dump::Call WorkReader::call(const record::Call& raw) {
  const CallType& type = types_[raw.invocation.type];
  dump::Call read{type.name, type.action, call_arguments(type, raw.invocation), kernel(raw.invocation.kernel).name,
                  time(raw.invocation.began_at)};
  if (!is_in_flight(raw)) {
    read.ended_at = time(raw.ended_at);
    read.result = raw.result;
  }
  read.repeats = raw.repeats;
  read.kernel_has_run = raw.kernel_has_run != 0;
  read.waits_for = position(raw.waits_for);
  if (raw.context != 0) read.context = raw.context;
  return read;
}

std::vector<dump::Thread> WorkReader::threads() {
  std::vector<dump::Thread> all;
  for (const record::Thread& raw : record_.threads) {
    if (raw.id == 0) continue;
    dump::Thread& thread = all.emplace_back(dump::Thread{.id = raw.id, .ranges = store_.ranges(raw.range)});
    for (std::size_t i = 0; i < raw.calls.size(); ++i) {
      const record::Call& entry = raw.calls[(raw.next_call + i) % raw.calls.size()];
      if (is_in_flight(entry)) thread.call = call(entry);
      if (entry.ended_at != 0 && entry.invocation.type != 0) thread.recent_calls.push_back(call(entry));
    }
    if (thread.call) thread.stack = site(raw.site, raw.python_site);
    if (thread.call && is_in_flight(raw.inner)) thread.inner_call = call(raw.inner);
    if (!thread.call && raw.id == record_.ranks.background.thread) thread.call = background_call();
  }
  return all;
}

dump::Operation WorkReader::operation(const record::Operation& raw, const record::Stream& stream) {
  const record::Invocation& invocation = raw.invocation;
  const CallType& type = types_[invocation.type];
  dump::Operation read{.sequence = raw.position.sequence - stream.base,
                       .action = type.action,
                       .name = type.name,
                       .call = invocation.outer != 0 ? types_[invocation.outer].name : type.name,
                       .ranges = store_.ranges(raw.range),
                       .thread = raw.thread,
                       .queued_at = time(invocation.began_at),
                       .waits_for = position(raw.waits_for),
                       .legacy_sequence = beyond(raw.legacy_sequence, legacy_bases_[stream.context]),
                       .legacy_unmarked = raw.legacy_unmarked,
                       .legacy_racing = raw.legacy_racing == UINT8_MAX ? UINT32_MAX : raw.legacy_racing,
                       .event_raced = raw.event_raced != 0};
  read.stack = site(raw.site, raw.borrows_python_site != 0 ? 0 : raw.python_site);
  if (raw.borrows_python_site != 0) read.python_stack = site(0, raw.python_site);
  if (type.action != dump::Action::kernel) {
    read.arguments = call_arguments(type, invocation);
    read.replay = replay(raw);
    return read;
  }
  const Kernel& launched = kernel(invocation.kernel);
  read.name = launched.name.empty() ? "an unnamed kernel" : launched.name;
  read.launch = launch_of(invocation);
  read.arguments = kernel_arguments(launched.parameter_types, raw.scalars);
  // A dropped launch cannot be told from a finished one.
  const record::Counts& counts = record_.header.counts;
  if (const auto history = store_.history(invocation.kernel); history && counts.histories_lost == 0 && !has_gaps_) {
    read.history = {beyond(history->launches, launched.unfinished),
                    to_seconds(std::max(history->longest, record_.header.pulse.longest_look_gap))};
  }
  return read;
}

dump::Stream WorkReader::stream(const record::Stream& raw, const Listed& listed) {
  dump::Stream read{.id = raw.id,
                    .kind = std::min(raw.kind, record::StreamKind::non_blocking),
                    .handle = fmt::format("{:#x}", raw.handle),
                    .name = store_.text(raw.name),
                    .context = raw.context,
                    .device = raw.device,
                    .destroyed = raw.destroyed != 0,
                    .queued = beyond(raw.queued, raw.base),
                    .finished = beyond(raw.finished, raw.base),
                    .advanced_at = time(raw.advanced_at),
                    .checked_at = time(raw.checked_at),
                    .checked_by_proxy = raw.checked_by_proxy != 0};
  if (raw.error != 0) read.error = raw.error;
  if (raw.poll.sequence > raw.finished || raw.poll.of_stream != 0) {
    read.poll = {raw.poll.thread,         types_[raw.poll.type].name, beyond(raw.poll.sequence, raw.base),
                 time(raw.poll.first_at), time(raw.poll.last_at),     raw.poll.of_stream != 0};
  }
  std::uint64_t previous = read.finished;
  for (const record::Operation* each : listed) {
    dump::Operation& added = read.operations.emplace_back(operation(*each, raw));
    added.dropped_before = beyond(added.sequence, previous + 1);
    previous = std::max(previous, added.sequence);
  }
  settle_progress(read, raw, listed);
  return read;
}

// By slot, oldest first.
std::vector<WorkReader::Listed> WorkReader::list_operations() {
  std::vector<Listed> slots(record::max_streams);
  std::uint64_t listed_unfinished = 0;
  for (const record::Operation& operation : record_.operations) {
    const record::Position at = operation.position;
    if (!position(at)) continue;
    const record::Stream& stream = record_.streams[at.stream - 1];
    if (at.sequence == stream.base || at.sequence > stream.queued ||
        at.sequence + record::finished_per_stream <= stream.finished)
      continue;
    slots[at.stream - 1].push_back(&operation);
    if (at.sequence <= stream.finished) continue;
    ++kernel(operation.invocation.kernel).unfinished;
    ++listed_unfinished;
  }
  for (Listed& listed : slots) {
    std::ranges::sort(listed, {},
                      [](const record::Operation* operation) -> std::uint64_t { return operation->position.sequence; });
  }
  for (const record::Stream& stream : record_.streams)
    listed_unfinished -= stream.id == 0 ? 0 : beyond(stream.queued, stream.finished);
  has_gaps_ = listed_unfinished != 0;
  return slots;
}

std::vector<dump::Stream> WorkReader::streams() {
  const std::vector<Listed> slots = list_operations();
  std::vector<dump::Stream> all;
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    if (record_.streams[slot].id != 0) all.push_back(stream(record_.streams[slot], slots[slot]));
  }
  return all;
}

std::vector<dump::Capture> WorkReader::captures() {
  std::vector<dump::Capture> all;
  for (const record::Capture& raw : record_.captures) {
    if (raw.thread <= 0) continue;
    const std::string last =
        raw.last_kernel != 0 || raw.operations == 0 ? kernel(raw.last_kernel).name : types_[raw.last_type].name;
    all.push_back({raw.thread, site(raw.site, raw.python_site), time(raw.began_at), time(raw.added_at), raw.operations,
                   last, kernel(raw.launched_outside).name});
  }
  return all;
}

std::vector<dump::Failure> WorkReader::failures() {
  std::vector<dump::Failure> all;
  for (const record::Failure& raw :
       std::span(record_.failures).first(std::min<std::size_t>(record_.header.failures_used, record::max_failures))) {
    const record::Invocation& invocation = raw.invocation;
    dump::Failure& failure =
        all.emplace_back(dump::Failure{.call = call({.result = raw.result,
                                                     .invocation = invocation,
                                                     .ended_at = invocation.began_at | 1,
                                                     .repeats = raw.repeats}),
                                       .outer_call = invocation.outer != 0 ? types_[invocation.outer].name : "",
                                       .thread = raw.thread,
                                       .stack = site(raw.site, raw.python_site),
                                       .device = raw.device});
    if (invocation.type == 0) failure.call.name.clear();
    if (failure.call.action == dump::Action::kernel && !failure.call.name.starts_with("cuda"))
      failure.launch = launch_of(invocation);
    if (const record::KernelLimits& limits = raw.limits; limits.threads_per_block != 0) {
      failure.limits = {limits.threads_per_block, limits.registers, limits.static_shared_bytes,
                        limits.dynamic_shared_bytes,
                        record_.gpus[static_cast<unsigned>(raw.device) % record::max_gpus].shared_bytes_per_block};
    }
  }
  return all;
}

}  // namespace cuhang::collect
