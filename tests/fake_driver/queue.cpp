#include "queue.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <thread>
#include <utility>

#include "context.hpp"
#include "driver.hpp"
#include "locks.hpp"

namespace cuhang::fake {
namespace {

// A hung test polls rarely, which leaves the processors to the tests beside it.
constexpr std::chrono::microseconds shortest_nap{50};
constexpr std::chrono::microseconds longest_nap{2000};

struct Device {
  std::vector<std::shared_ptr<Queue>> busy;
  std::condition_variable work_arrived;
  std::chrono::microseconds nap = shortest_nap;
  bool running = false;
};

Device& device() {
  static auto* const instance = new Device;
  return *instance;
}

bool advance_all() {
  bool moved = false;
  for (const auto& queue : device().busy) moved |= advance(*queue);
  std::erase_if(device().busy, [](const auto& queue) { return queue->pending.empty(); });
  return moved;
}

[[noreturn]] void run_device() {
  std::unique_lock lock(state_mutex());
  for (Device& self = device();;) {
    self.work_arrived.wait(lock, [&] { return !self.busy.empty(); });
    self.nap = advance_all() ? shortest_nap : std::min(self.nap * 2, longest_nap);
    self.work_arrived.wait_for(lock, self.nap);
  }
}

void hand_to_device(Queue& queue) {
  Device& self = device();
  auto shared = queue.shared_from_this();
  if (std::ranges::find(self.busy, shared) == self.busy.end()) self.busy.push_back(std::move(shared));
  if (!std::exchange(self.running, true)) std::thread(run_device).detach();
  self.nap = shortest_nap;
  self.work_arrived.notify_one();
}

bool try_to_finish(Queue& queue, Operation& operation) {
  if (queue.context->faulted || !std::ranges::all_of(operation.after, reached)) return false;
  queue.started = queue.finished + 1;
  if (!operation.work()) return false;
  ++queue.finished;
  return true;
}

void wait_for_room(Queue& queue) {
  const auto has_room = [&] { return queue.entries < Queue::capacity; };
  if (has_room()) return;
  queue.caller_awaits_room = true;
  wait_until([&] { return has_room() || queue.context->faulted; });
  queue.caller_awaits_room = false;
  wake_waiters();
  notice_fault(*queue.context);
}

template <class Predicate>
std::vector<Position> unfinished_where(const Predicate& wanted) {
  std::vector<Position> ends;
  for (const auto& queue : device().busy) {
    if (!queue->pending.empty() && wanted(*queue)) ends.push_back({queue, queue->queued});
  }
  return ends;
}

}  // namespace

std::shared_ptr<Queue> make_queue(Context& context, QueueKind kind) {
  static std::uint64_t last_id = 0;
  auto queue = std::make_shared<Queue>();
  queue->context = &context;
  queue->kind = kind;
  queue->id = ++last_id;
  return queue;
}

bool reached(const Position& position) {
  if (!position.queue) return true;
  return (position.at_start ? position.queue->started : position.queue->finished) >= position.sequence;
}

void wait_for(const std::vector<Position>& positions) {
  const auto is_settled = [](const Position& position) {
    return reached(position) || position.queue->context->faulted;
  };
  const auto all_settled = [&] { return std::ranges::all_of(positions, is_settled); };
  if (!all_settled()) advance_all();
  wait_until(all_settled);
  for (const Position& position : positions) {
    if (!reached(position)) notice_fault(*position.queue->context);
  }
}

std::vector<Position> unfinished_in(const Context& context) {
  return unfinished_where([&](const Queue& other) { return other.context == &context; });
}

std::vector<Position> implicitly_before(const Queue& queue) {
  if (queue.kind == QueueKind::legacy) {
    return unfinished_where(
        [&](const Queue& other) { return other.context == queue.context && other.kind == QueueKind::blocking; });
  }
  const auto& legacy = queue.context->legacy;
  if (queue.kind == QueueKind::non_blocking || legacy->pending.empty()) return {};
  return {{legacy, legacy->queued}};
}

std::vector<Position> running_kernels(const Context& context) {
  std::vector<Position> kernels = unfinished_where([&](const Queue& other) {
    return other.context == &context && other.started > other.finished && other.pending.front().is_kernel;
  });
  for (Position& kernel : kernels) kernel.sequence = kernel.queue->started;
  return kernels;
}

Position enqueue(const StreamLock& lock, Operation operation) {
  Queue& queue = lock.queue();
  if (operation.takes_room) wait_for_room(queue);
  for (Position& position : implicitly_before(queue)) operation.after.push_back(std::move(position));
  ++queue.queued;
  const bool idle = queue.pending.empty();
  if (!idle || !try_to_finish(queue, operation)) {
    queue.entries += operation.takes_room ? 1 : 0;
    queue.pending.push_back(std::move(operation));
    if (idle) hand_to_device(queue);
  }
  return {queue.shared_from_this(), queue.queued};
}

bool advance(Queue& queue) {
  const std::uint64_t before = queue.started + queue.finished;
  while (!queue.pending.empty() && try_to_finish(queue, queue.pending.front())) {
    queue.entries -= queue.pending.front().takes_room ? 1 : 0;
    queue.pending.pop_front();
  }
  const bool moved = queue.started + queue.finished != before;
  if (moved) wake_waiters();
  return moved;
}

void abandon_work(const Context& context) {
  for (const Position& end : unfinished_in(context)) {
    end.queue->pending.clear();
    end.queue->entries = 0;
    end.queue->started = end.queue->finished = end.sequence;
  }
  wake_waiters();
}

}  // namespace cuhang::fake
