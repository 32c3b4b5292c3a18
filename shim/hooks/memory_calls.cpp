#include "hooks/cuda_abi.hpp"
#include "hooks/handlers.hpp"

namespace cuhang::hooks {
namespace {

void note_allocation(Call& call, void* out, std::uint64_t bytes) {
  if (const recorder::Context* context = call.thread().context()) {
    call.recorder().allocations.add(stored_at(out), {bytes, static_cast<std::uint16_t>(context->device), context->id});
  }
}

}  // namespace

int allocate(Call& call, const Real& real, void* out, std::uint64_t bytes) {
  const int result = real();
  if (result == 0) note_allocation(call, out, bytes);
  return result;
}

int allocate_rows(Call& call, const Real& real, void* out, void* pitch, std::uint64_t rows) {
  const int result = real();
  if (result == 0) note_allocation(call, out, *static_cast<std::uint64_t*>(pitch) * rows);
  return result;
}

// A pool's memory belongs to the device, and a captured allocation to its graph.
int allocate_in_stream(Call& call, const Real& real, void* out, std::uint64_t bytes, StreamName stream) {
  const int result = real();
  if (const recorder::Stream* running = result == 0 ? running_stream(call, stream) : nullptr) {
    call.recorder().allocations.add(stored_at(out), {bytes, static_cast<std::uint16_t>(running->context->device), 0});
  }
  return result;
}

int allocate_physical(Call& call, const Real& real, void* out, std::uint64_t bytes, void* properties) {
  const int result = real();
  const auto* place = static_cast<const abi::AllocationProperties*>(properties);
  if (result == 0 && place->location_type == abi::location_device) {
    call.recorder().allocations.add(stored_at(out), {bytes, static_cast<std::uint16_t>(place->location_id), 0});
  }
  return result;
}

int free_and_wait(Call& call, const Real& real, void* address) {
  call.thread().note_site();
  return call.recorder().allocations.remove(address, [&] { return lock_device(call, real); });
}

int free_later(Call& call, const Real& real, void* address) {
  return call.recorder().allocations.remove(address, real);
}

}  // namespace cuhang::hooks
