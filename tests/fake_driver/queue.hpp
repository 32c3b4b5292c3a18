// The device: in-order queues of work, and a thread that advances those that cannot finish at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <vector>

namespace cuhang::fake {

struct Capture;
struct Context;
struct Queue;
class StreamLock;

// Called again and again from its start until it returns true. It must not block.
using Work = std::function<bool()>;

// An operation in a queue. With no queue it has always been reached.
struct Position {
  std::shared_ptr<Queue> queue;
  std::uint64_t sequence = 0;
  bool at_start = false;  // Reached when the operation starts, not when it finishes.
};

struct Operation {
  Work work;
  std::vector<Position> after;
  bool takes_room = true;
  bool is_kernel = false;
};

enum class QueueKind { legacy, blocking, non_blocking };

struct Queue : std::enable_shared_from_this<Queue> {
  static constexpr std::size_t capacity = 1021;

  Context* context = nullptr;
  QueueKind kind = QueueKind::legacy;
  std::uint64_t id = 0;
  std::uint64_t queued = 0;
  std::uint64_t started = 0;
  std::uint64_t finished = 0;
  std::size_t entries = 0;  // The pending operations that take room.
  bool locked = false;
  bool caller_awaits_room = false;
  std::list<Operation> pending;
  std::shared_ptr<Capture> capture;
};

std::shared_ptr<Queue> make_queue(Context& context, QueueKind kind);

bool reached(const Position& position);
void wait_for(const std::vector<Position>& positions);

// The ends of the unfinished work: of a whole context, and of the other queues that this one implicitly follows.
std::vector<Position> unfinished_in(const Context& context);
std::vector<Position> implicitly_before(const Queue& queue);

std::vector<Position> running_kernels(const Context& context);

// Blocks, with the lock held, while the queue has no room for it.
Position enqueue(const StreamLock& lock, Operation operation);

// Runs what can run now, so that an answer never depends on when the device's thread was last scheduled.
bool advance(Queue& queue);

void abandon_work(const Context& context);

}  // namespace cuhang::fake
