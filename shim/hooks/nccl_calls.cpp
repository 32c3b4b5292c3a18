// A communicator's identity is worked out from what all its ranks are given, so that no message is needed to agree.
#include "hooks/nccl_calls.hpp"

#include "hooks/handlers.hpp"
#include "hooks/library.hpp"
#include "hooks/loader.hpp"
#include "recorder/captures.hpp"
#include "recorder/opening.hpp"

namespace cuhang::hooks::nccl {
namespace {

namespace gpu = recorder::gpu;
using recorder::Communicators;
using recorder::scramble;

struct Group {
  unsigned depth;
  std::uint32_t number;
};

constinit thread_local Group group __attribute__((tls_model("initial-exec"))){};
constinit std::uint32_t groups_begun = 0;

Communicators::Caller caller_of(Call& call) {
  return {call.thread().id, call.entry().invocation.type, group.depth == 0 ? 0 : group.number,
          call.thread().note_site()};
}

std::uint64_t combined(std::uint64_t id, std::uint64_t part) { return scramble(scramble(id) + part) | 1; }

void learn_ranks(Communicators& communicators) {
  while (const auto member = communicators.take_unranked()) {
    const auto ask = [&](const char* name) {
      auto* function = reinterpret_cast<int (*)(void*, int*)>(find_beside(member->library, name));
      int value = 0;
      return function != nullptr && function(member->handle, &value) == 0 ? value : 0;
    };
    communicators[member->slot].rank = ask("ncclCommUserRank");
    record::store(communicators[member->slot].size, ask("ncclCommCount"));
    dlerror();
  }
}

int settle(Call& call, int result, bool launches = true) {
  Communicators& communicators = call.recorder().communicators;
  if (result == 0 || result == in_progress) communicators.learn_handles(call.thread().id);
  if (group.depth != 0) return result;
  result == in_progress ? communicators.leave_to_background(call.thread().id, call.entry().invocation.type)
                        : communicators.settle(call.thread().id, result, launches && result == 0);
  learn_ranks(communicators);
  return result;
}

void join_child(Call& call, const Real& real, Communicators::Slot parent, std::uint64_t id, void* out) {
  Communicators& communicators = call.recorder().communicators;
  communicators.join({id, parent, 0, 0, communicators[parent].device, out, real.target()}, caller_of(call));
}

// NCCL makes the communicator's device current, so that is the one whose default stream a null handle means.
recorder::Stream* stream_of(Call& call, StreamName name, int device) {
  if (recorder::key_of(name.handle()) != gpu::legacy_stream || gpu::current_device() == device)
    return running_stream(call, name);
  for (const recorder::Context& context : call.recorder().streams.contexts()) {
    if (context.handle == nullptr || context.device != device) continue;
    const gpu::InContext in_context(context.handle);
    return running_stream(call, name);
  }
  return nullptr;
}

}  // namespace

// NCCL_COMM_ID makes every id the same, so the uses of one are counted.
int join(Call& call, const Real& real, void* out, int size, int rank, const void* ids, int id_count) {
  if (out == nullptr || ids == nullptr || id_count <= 0) return real();
  recorder::note_launcher(call.recorder().record);
  Communicators& communicators = call.recorder().communicators;
  const std::uint64_t given = recorder::hash_into(size, {static_cast<const std::byte*>(ids), id_count * id_bytes});
  const std::uint64_t id = combined(given, communicators.count_use(combined(given, rank)));
  communicators.join({id, 0, rank, size, gpu::current_device().value_or(0), out}, caller_of(call));
  return settle(call, real());
}

int join_all(Call& call, const Real& real, void* out, int size, void* devices) {
  const std::uint64_t id = combined(getpid(), record::now());
  for (int rank = 0; out != nullptr && rank < std::min<int>(size, record::max_gpus); ++rank) {
    const int device = devices == nullptr ? rank : static_cast<const int*>(devices)[rank];
    call.recorder().communicators.join({id, 0, rank, size, device, static_cast<void**>(out) + rank}, caller_of(call));
  }
  return settle(call, real());
}

// Every rank of the parent takes part, so a split is one of its collectives, and has the same number everywhere.
int split(Call& call, const Real& real, void* parent, int color, void* out) {
  Communicators& communicators = call.recorder().communicators;
  const Communicators::Slot slot = communicators.find(parent);
  if (slot == 0 || out == nullptr) return real();
  communicators.open(slot, {0, -1, Pattern::split, -1, -1}, nullptr, caller_of(call));
  const std::uint64_t id = combined(communicators[slot].id, ~std::uint64_t{0});
  const std::uint32_t number = communicators.count_use(combined(id, communicators[slot].rank));
  if (color != no_color) join_child(call, real, slot, combined(combined(id, number), color), out);
  return settle(call, real());
}

int shrink(Call& call, const Real& real, void* parent, void* excluded, int count, void* out) {
  Communicators& communicators = call.recorder().communicators;
  const Communicators::Slot slot = communicators.find(parent);
  if (slot == 0 || out == nullptr || excluded == nullptr || count <= 0) return real();
  std::uint64_t id = communicators[slot].id;
  for (const int rank : std::span(static_cast<const int*>(excluded), count)) id += scramble(rank + 1);
  join_child(call, real, slot, combined(id, communicators.count_use(combined(id, communicators[slot].rank))), out);
  return settle(call, real());
}

int leave(Call& call, const Real& real, void* communicator, bool handle_stays) {
  Communicators& communicators = call.recorder().communicators;
  const Communicators::Slot slot = communicators.find(communicator);
  if (slot != 0) communicators.leave(slot, caller_of(call));
  const int result = real();
  // Nobody can ask how the end of a communicator is getting on once its handle is gone.
  settle(call, result == in_progress && !handle_stays ? 0 : result);
  return result;
}

int begin_group(Call& /*call*/, const Real& real) {
  const int result = real();
  if (result == 0 && group.depth++ == 0) group.number = record::add(groups_begun, 1);
  return result;
}

int end_group(Call& call, const Real& real, bool launches) {
  if (group.depth != 0) --group.depth;
  if (group.depth == 0) call.thread().note_site();
  return settle(call, real(), launches);
}

int exchange(Call& call, const Real& real, Pattern pattern, std::uint64_t count, int type, int reduction, int partner,
             void* communicator, StreamName name) {
  Communicators& communicators = call.recorder().communicators;
  const Communicators::Slot slot = communicators.find(communicator);
  // NCCL drops an empty collective, so a rank that makes one is not ahead of a rank that does not.
  if (slot == 0 || (count == 0 && !record::has_peer(pattern))) return real();
  constexpr int own_reduction = 5;  // The handles of those that a program makes differ between ranks.
  const record::Terms terms{count, partner, pattern, static_cast<std::int8_t>(type),
                            static_cast<std::int16_t>(std::min(reduction, own_reduction))};
  const Communicators::Caller caller = caller_of(call);
  const recorder::Stream* stream = stream_of(call, name, communicators[slot].device);
  const record::Capture* capture = stream == nullptr ? recorder::joined_capture(call.thread()) : nullptr;
  if (capture == nullptr) communicators.open(slot, terms, stream, caller);
  const int result = real();
  if (capture != nullptr && (result == 0 || result == in_progress))
    call.recorder().graphs.capture_exchange(*capture, {{terms, slot, caller.group}, caller.site});
  return settle(call, result);
}

int note_progress(int result, void* communicator, void* state) {
  recorder::Recorder* recorder = running_recorder();
  if (result != 0 || recorder == nullptr) return result;
  if (*static_cast<const int*>(state) == in_progress) {
    record::store(recorder->record.ranks.background.polled_at, record::roughly_now());
  } else if (const Communicators::Slot slot = recorder->communicators.find(communicator)) {
    recorder->communicators.settle_background(slot, *static_cast<const int*>(state));
    learn_ranks(recorder->communicators);
  }
  return result;
}

}  // namespace cuhang::hooks::nccl
