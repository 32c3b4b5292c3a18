#include "watchdog/prober.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "record/errors.hpp"
#include "record/pace.hpp"
#include "watchdog/threads.hpp"

namespace cuhang::watchdog {
namespace {

namespace gpu = recorder::gpu;
using record::load;
using record::store;
using recorder::Locked;
using recorder::Mark;
using recorder::Stream;

constexpr unsigned lane = 0;

// When the GPU keeps up, the answer lies among the newest few, and the launching thread is not kept from its list.
constexpr std::size_t first_glance = 16;

bool has_handle(const Stream& stream) { return !stream.destroyed && stream.kind != record::StreamKind::per_thread; }

int ask(const recorder::Context& context, gpu::Handle stream) {
  const gpu::InContext in_context(context.handle);
  return gpu::query_stream(stream);
}

// The legacy stream is idle only when all its followers are. One that has work of its own may be full.
int ask_legacy(const recorder::Context& context) {
  const Stream* legacy = context.legacy;
  if (legacy != nullptr && legacy->finished() < legacy->queued()) return gpu::not_yet;
  return ask(context, reinterpret_cast<gpu::Handle>(gpu::legacy_stream));
}

// A process ends with its last thread, and cuhang's must not count. A main thread that has ended stays listed, but
// has no working folder.
void exit_if_program_has_no_thread() {
  constexpr nlink_t links_without_threads = 2;
  const nlink_t expected = links_without_threads + 1 + own_threads;
  char byte = 0;
  struct stat threads {};
  if (readlink("/proc/self/cwd", &byte, 1) >= 0 || errno != ENOENT || stat("/proc/self/task", &threads) != 0 ||
      threads.st_nlink != expected)
    return;
  const sigset_t none{};
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::exit(0);
}

}  // namespace

void Prober::run() {
  for (std::uint32_t heard = 0;;) {
    const std::uint32_t before = heard;
    heard = recorder_.prober_bell.wait(heard, record::tick(recorder_.record.settings.timeout));
    if (heard == before && rounds_ % 8 == 0) exit_if_program_has_no_thread();  // It costs more than an idle look.
    if (recorder_.gates.enter(gate::queries, lane)) {
      look_at_all();
      recorder_.gates.leave(gate::queries, lane);
    }
    recorder_.prober_called = false;
    ++rounds_;
  }
}

// A round may be half over, and a stream's tail is asked about only in the second round that finds it unchanged.
void Prober::catch_up() {
  const std::uint32_t before = rounds_;
  const auto done = [&] {
    recorder_.prober_bell.ring();
    return rounds_ - before >= 3;
  };
  record::wait_until(done, 200 * record::millisecond, 200 * record::microsecond);
}

void Prober::look_at_all() {
  const record::Nanoseconds began = record::now();
  for (Stream& stream : recorder_.streams.all()) {
    if (load(stream.context) == nullptr) continue;
    if (!std::exchange(allowed_, true)) gpu::allow_queries_during_capture();
    const bool quiet = memories_[stream.slot].queued == stream.queued();
    if (stream.finished() < stream.queued() || memories_[stream.slot].head != 0) look_at(stream, began);
    memories_[stream.slot].queued = stream.queued();
    trim(stream, quiet);
  }
  record::Pulse& pulse = recorder_.record.header.pulse;
  store(pulse.longest_look_gap, std::max(pulse.longest_look_gap, record::now() - std::exchange(looked_at_, began)));
}

void Prober::look_at(Stream& stream, record::Nanoseconds now) {
  const recorder::Context* context = load(stream.context);
  if (context == nullptr || load(stream.shared->error) != 0) return;
  if (const Locked locked(stream.lock); stream.context != nullptr) stream.learn_of_drain(locked);
  const std::uint64_t queued = stream.queued();
  Finding finding{stream.finished()};
  std::span<Sighting> sightings = sight(stream, first_glance);
  ask_markers(*context, sightings, finding);
  if (sightings.size() == first_glance && finding.finished < sightings.back().sequence) {
    sightings = sight(stream, sightings_.size());
    ask_markers(*context, sightings, finding);
  }
  // Threads that race on a stream can queue its markers out of order, and the search then misses one that has passed.
  if (memories_[stream.slot].head == finding.finished + 1 && finding.error == 0) {
    for (const Sighting& sighting : sightings.last(std::min(sightings.size(), first_glance))) {
      if (sighting.proves > finding.finished) ask_markers(*context, {&sighting, 1}, finding);
    }
  }
  for (auto next = sightings.rbegin(); next != sightings.rend(); ++next) {
    if (next->mark == Mark::instant && next->sequence == finding.finished + 1) ++finding.finished;
  }
  if (!finding.waiting && finding.error == 0 && finding.finished < queued) ask_stream(stream, queued, finding);
  {
    const Locked locked(stream.lock);
    stream.advance(locked, finding.finished, record::now());
    if (stream.context == nullptr || stream.shared->base >= queued) return;
    if (finding.started != 0) store(stream.shared->started, finding.started);
    if (finding.waiting || stream.shared->checked_by_proxy) store(stream.shared->checked_at, finding.waiting ? now : 0);
    stream.shared->checked_by_proxy = finding.by_proxy;
    store(stream.shared->error, finding.error);
  }
  infer_legacy_progress(stream, finding.started);
  if (finding.error != 0 || memories_[stream.slot].head == stream.finished() + 1) recorder_.graphs.publish(stream);
  if (record::is_fault(finding.error)) {
    recorder_.failures.add({.invocation = {.began_at = now},
                            .result = finding.error,
                            .repeats = 1,
                            .device = context->device,
                            .context = context->id});
  }
  time_head(stream, sightings, now);
}

// The unfinished nodes, newest first.
std::span<Prober::Sighting> Prober::sight(Stream& stream, std::size_t most) {
  const Locked locked(stream.lock);
  const std::uint64_t finished = stream.finished();
  std::size_t count = 0;
  for (const auto* node = stream.newest; node != nullptr && node->sequence > finished && count < most;
       node = node->older) {
    sightings_[count++] = {node, node->sequence, node->sequence - node->behind, node->uses, node->mark};
  }
  return std::span(sightings_).first(count);
}

// Markers pass in order, so a binary search finds the newest that has.
void Prober::ask_markers(const recorder::Context& context, std::span<const Sighting> sightings, Finding& finding) {
  std::size_t end = 0;
  for (const Sighting& sighting : sightings) {
    if (sighting.mark == Mark::start || sighting.mark == Mark::end) marked_[end++] = &sighting;
  }
  for (std::size_t begin = 0, middle = 0; begin < end; middle = begin + (end - begin) / 2) {
    const Sighting& sighting = *marked_[middle];
    const int answer = gpu::query_marker(context.markers[recorder_.pool.index_of(*sighting.node)]);
    std::atomic_thread_fence(std::memory_order_acquire);  // The answer is read before the node's count of uses.
    const bool reused = load(sighting.node->uses) != sighting.uses;
    if (answer == gpu::passed && !reused) {
      finding.finished = std::max(finding.finished, sighting.proves);
      if (sighting.mark == Mark::start) finding.started = sighting.sequence;
      end = middle;
    } else if (answer == gpu::not_yet || reused) {
      finding.waiting = finding.waiting || !reused;
      begin = middle + 1;
    } else {
      finding.error = answer;
      return;
    }
  }
}

// Asking blocks while the stream's queue is full, so it is done only for a short tail that has been left alone.
void Prober::ask_stream(Stream& stream, std::uint64_t queued, Finding& finding) {
  if (memories_[stream.slot].queued != queued || !recorder_.gates.enter(gate::handles, lane)) return;
  const recorder::Context* context = nullptr;
  bool by_proxy = false;
  if (const Locked locked(stream.lock); stream.context != nullptr && stream.queued() == queued) {
    by_proxy = !has_handle(stream);
    if (by_proxy ? record::follows_legacy(stream.kind) : queued - finding.finished <= 512) context = stream.context;
  }
  const int answer = context == nullptr ? gpu::not_yet : by_proxy ? ask_legacy(*context) : ask(*context, stream.handle);
  recorder_.gates.leave(gate::handles, lane);
  if (answer == gpu::passed) finding.finished = queued;
  if (answer != gpu::not_yet) finding.error = answer;
  if (answer != gpu::not_yet || context == nullptr || (by_proxy && !only_unmarked_work_is_left(*context))) return;
  finding.waiting = true;
  finding.by_proxy = by_proxy;
  // A copy that waits for its stream is in the driver's queue long before it is in the list.
  if (const Locked locked(stream.lock); stream.context != nullptr && stream.begun != queued)
    stream.note_racing_in_tail(locked, recorder_.pool);
}

// The legacy stream itself gives no useful answer about its tail while any follower has work.
void Prober::infer_legacy_progress(Stream& follower, std::uint64_t started) {
  Stream* legacy = nullptr;
  std::uint64_t through = 0;
  if (const Locked locked(follower.lock); follower.context != nullptr) {
    legacy = follower.leader();
    if (legacy == nullptr || !legacy->has_open_tail()) return;
    const std::uint64_t passed = follower.finished() + (started == follower.finished() + 1 ? 1 : 0);
    for (const auto* node = follower.oldest; node != nullptr && node->sequence <= passed; node = node->newer) {
      const record::Operation& operation = recorder_.pool.operation_of(*node);
      if (operation.position.stream != 0) through = operation.legacy_sequence;
    }
  }
  if (legacy != nullptr) legacy->advance(Locked(legacy->lock), through, record::now());
}

// Whether only streams that cannot be asked can be keeping the legacy stream busy.
bool Prober::only_unmarked_work_is_left(const recorder::Context& context) {
  if (load(recorder_.record.header.counts.unlisted_stream_calls) != 0) return false;
  return std::ranges::all_of(recorder_.streams.all(), [&](Stream& other) {
    const Locked locked(other.lock);
    if (other.context != &context || other.kind == record::StreamKind::non_blocking) return true;
    return memories_[other.slot].queued == other.begun &&
           other.finished() >= (has_handle(other) ? other.queued() : other.covered);
  });
}

// A kernel that is never seen at the head of its stream ran for less than the gap between two looks.
void Prober::time_head(Stream& stream, std::span<const Sighting> sightings, record::Nanoseconds now) {
  Memory& memory = memories_[stream.slot];
  const std::uint64_t head = stream.finished() + 1;
  const auto first = std::ranges::find_if(sightings, [&](const Sighting& sighting) {
    return sighting.sequence == head &&
           record::peek(recorder_.pool.operation_of(*sighting.node).position).sequence == head;
  });
  if (memory.head == head) {
    const bool runs_long = now - memory.head_since > std::min(record::second, recorder_.record.settings.timeout) / 2;
    if (runs_long && memory.head_kernel != 0 && first != sightings.end() && !memory.asked_occupancy) {
      memory.asked_occupancy = occupancy_.ask(stream, *first->node, first->uses);
    }
    return;
  }
  if (record::History* history = recorder_.store.history(memory.head_kernel)) {
    store(history->longest, std::max(history->longest, now - memory.head_since));
  }
  memory = {.queued = memory.queued};
  if (first == sightings.end()) return;
  const Locked locked(stream.lock);
  if (load(first->node->uses) != first->uses) return;
  const record::Invocation& launch = recorder_.pool.operation_of(*first->node).invocation;
  memory = {memory.queued, head, launch.kernel, false, std::max(looked_at_, launch.began_at)};
}

// A busy stream reuses its own finished nodes, unless others need them.
void Prober::trim(Stream& stream, bool quiet) {
  recorder::Pool& pool = recorder_.pool;
  const std::size_t history = pool.low() ? 1 : record::finished_per_stream;
  for (bool more = quiet || pool.low(); more;) {
    const Locked locked(stream.lock);
    for (int batch = 0; more && batch < 16; ++batch) {
      recorder::Node* node = stream.retire(locked, history);
      if (node != nullptr) pool.give(*node);
      more = node != nullptr;
    }
  }
  if (load(stream.destroyed)) recorder_.streams.release_if_done(stream);
}

}  // namespace cuhang::watchdog
