#include "watchdog/occupancy.hpp"

#include <cstring>
#include <utility>

#include "watchdog/threads.hpp"

namespace cuhang::watchdog {

namespace gpu = recorder::gpu;

bool Occupancy::start() {
  return start_thread(
      "cuhang-asker", [](void* self) -> void* { static_cast<Occupancy*>(self)->run(); }, this);
}

bool Occupancy::ask(recorder::Stream& stream, const recorder::Node& node, std::uint32_t uses) {
  if (asking_.exchange(true)) return false;
  stream_ = &stream;
  node_ = &node;
  uses_ = uses;
  question_.ring();
  return true;
}

void Occupancy::run() {
  for (std::uint32_t answered = 0;;) {
    const std::uint32_t asked = question_.wait(answered, 3600 * record::second);
    if (std::exchange(answered, asked) == asked) continue;
    answer();
    asking_ = false;
  }
}

void Occupancy::answer() {
  recorder::GateUser gates(recorder_.gates);
  if (!gates.enter(recorder::gate::kernels)) return;
  auto& cells = recorder_.pool.operation_of(*node_).invocation.cells;
  record::LaunchCells launch;
  const recorder::Context* context = nullptr;
  {
    const recorder::Locked locked(stream_->lock);
    if (node_->uses != uses_) return;
    std::memcpy(&launch, cells.data(), sizeof launch);
    context = stream_->context;
  }
  // The handle is good only if no code has been unloaded since the kernel was last launched.
  auto* kernel = reinterpret_cast<gpu::Handle>(launch.handle);
  if (!recorder_.kernels.is_loaded(kernel)) return;
  gpu::allow_queries_during_capture();
  const gpu::InContext in_context(context->handle);
  launch.blocks_that_fit =
      gpu::blocks_per_multiprocessor(kernel, launch.geometry) * recorder_.record.gpus[context->device].multiprocessors;
  const recorder::Locked locked(stream_->lock);
  if (node_->uses == uses_) std::memcpy(cells.data(), &launch, sizeof launch);
}

}  // namespace cuhang::watchdog
