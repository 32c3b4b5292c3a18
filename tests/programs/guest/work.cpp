#include "work.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

#include <cstring>

#include "../program.hpp"

namespace {

int gate = 0;

// Loading waits for the device, so both kernels are loaded before either runs.
struct Kernels {
  CUfunction step = load_kernel("add", "step");
  CUfunction await_gate = load_kernel("spin", "await_gate");
};

const Kernels& kernels() {
  use_device();
  static const Kernels loaded;
  return loaded;
}

// A library's constructor runs before a preload's, and its destructor after.
void work_if_asked(const char* moment) {
  const char* moments = std::getenv("WORK_IN");
  if (moments != nullptr && std::strstr(moments, moment) != nullptr) std::printf("%s %d\n", moment, work_count(10));
}

[[gnu::constructor]] void on_load() { work_if_asked("constructor"); }
[[gnu::destructor]] void on_unload() { work_if_asked("destructor"); }

}  // namespace

int work_count(int launches) {
  CUfunction step = kernels().step;
  CUstream stream = make_stream();
  int sum = 0;
  for (int i = 0; i < launches; ++i) launch(step, stream, &sum);
  check(cuStreamSynchronize(stream));
  check(cuStreamDestroy(stream));
  return sum;
}

void work_label() {
#ifdef NVTX_VERSION
  for (int i = 0; i < 100; ++i) {
    char text[40];
    std::snprintf(text, sizeof text, "label %d of %d", i, i % 2 * gettid());
    nvtxEventAttributes_t range{.version = NVTX_VERSION, .size = sizeof range};
    range.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    range.message.registered = nvtxDomainRegisterStringA(nullptr, text);
    nvtxRangePushEx(&range), nvtxRangePop();
  }
#endif
}

void work_wait() {
  CUfunction await_gate = kernels().await_gate;
  CUstream stream = make_stream();
  launch(await_gate, stream, &gate);
  say("waiting");
  check(cuStreamSynchronize(stream));
}

void work_release() { release(gate); }

extern "C" int Java_Guest_count(void* /*environment*/, void* /*type*/, int launches) { return work_count(launches); }
extern "C" void Java_Guest_await(void* /*environment*/, void* /*type*/) { work_wait(); }
extern "C" void Java_Guest_release(void* /*environment*/, void* /*type*/) { work_release(); }
