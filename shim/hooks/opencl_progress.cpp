#include "hooks/opencl_progress.hpp"

#include "hooks/handlers.hpp"
#include "hooks/library.hpp"
#include "hooks/loader.hpp"

namespace cuhang::hooks {
namespace {

constexpr int complete = 0;

// Behind so many kernels that will report, only one in `thinning` does.
constexpr std::int64_t short_queue = 64;
constexpr std::uint64_t thinning = 8;

using Enqueue = int (*)(void*, void*, unsigned, void*, void*, void*, unsigned, void*, void*);
using Callback = void (*)(void* event, int status, void* data);

// Of the loader that a launch goes to.
struct Functions {
  int (*set_callback)(void* event, int status, Callback callback, void* data);
  int (*release)(void* event);
};

constinit recorder::Immortal<recorder::HandleMap<Functions>> known;
constinit std::atomic<std::int64_t> unreported{0};
constinit std::atomic<std::uint64_t> launches{0};

Functions functions_beside(const void* enqueue) {
  Functions functions = known.value.find(recorder::key_of(enqueue));
  if (functions.release != nullptr) return functions;
  functions = {reinterpret_cast<decltype(functions.set_callback)>(find_beside(enqueue, "clSetEventCallback")),
               reinterpret_cast<decltype(functions.release)>(find_beside(enqueue, "clReleaseEvent"))};
  dlerror();
  known.value.set(recorder::key_of(enqueue), functions);
  return functions;
}

void note_finished(void* /*event*/, int /*status*/, void* header) {
  record::store(static_cast<record::Header*>(header)->opencl_worked_at, record::roughly_now());
  --unreported;
}

}  // namespace

// OpenCL keeps an event until its callbacks have run, so cuhang holds on to nothing of the program's.
int launch_in_opencl(Call& call, const Real& real, const OpenClLaunch& launch) {
  record::Record& record = call.recorder().record;
  if (record.settings.timeout == 0 || (unreported >= short_queue && ++launches % thinning != 0)) return real();
  const Functions functions = functions_beside(real.target());
  if (functions.set_callback == nullptr || functions.release == nullptr) return real();
  void* own = nullptr;
  void* out = launch.event != nullptr ? launch.event : &own;
  const int result = reinterpret_cast<Enqueue>(const_cast<void*>(real.target()))(
      launch.queue, launch.kernel, launch.dimensions, launch.offsets, launch.global_sizes, launch.local_sizes,
      launch.awaited_count, launch.awaited, out);
  if (result != 0) return result;
  if (functions.set_callback(stored_at(out), complete, note_finished, &record.header) == 0) ++unreported;
  if (own != nullptr) functions.release(own);
  return result;
}

}  // namespace cuhang::hooks
