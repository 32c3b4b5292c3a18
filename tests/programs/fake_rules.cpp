// Checks one rule of the fake driver, named by the argument. The tests of cuhang mean little unless these hold.
#include <atomic>
#include <string_view>
#include <thread>

#include "program.hpp"

namespace {

CUcontext context = nullptr;
CUfunction add = nullptr;
CUfunction spin = nullptr;
int gate = 0;

template <class Body>
std::thread in_thread(Body body) {
  return std::thread([body] {
    check(cuCtxSetCurrent(context));
    body();
  });
}

bool is_idle(CUstream stream) { return cuStreamQuery(stream) == CUDA_SUCCESS; }

void legacy_order() {
  CUstream blocking = make_stream(CU_STREAM_DEFAULT);
  CUstream non_blocking = make_stream();
  launch(spin, nullptr, &gate);
  for (CUstream stream : {blocking, non_blocking, CU_STREAM_PER_THREAD}) launch(add, stream);
  expect(!is_idle(blocking) && !is_idle(CU_STREAM_PER_THREAD) && is_idle(non_blocking));
  release(gate);
  check(cuCtxSynchronize());

  int count = 0;
  launch(spin, blocking, &gate, 2);
  launch(add, nullptr, &count);
  expect(!is_idle(nullptr) && count == 0);
  release(gate, 2);
  check(cuStreamSynchronize(nullptr));
  expect(count == 1);
}

void full_queue() {
  std::atomic<int> launched = 0;
  launch(spin, nullptr, &gate);
  std::thread launcher = in_thread([&] {
    for (; launched < 2000; ++launched) launch(add);
  });
  while (launched < 1020) sleep_ms(1);
  sleep_ms(100);
  expect(launched == 1020);
  release(gate);
  launcher.join();
}

void driver_lock() {
  CUdeviceptr memory = 0;
  CUevent event = make_event();
  CUstream idle = make_stream();
  std::atomic<int> records = 0;
  check(cuMemAlloc(&memory, 8));
  launch(spin, make_stream(), &gate);
  std::thread freer = in_thread([&] { check(cuMemFree(memory)); });
  std::thread recorder = in_thread([&] {
    for (; records >= 0; ++records, sleep_ms(1)) check(cuEventRecord(event, idle));
  });
  for (int seen = -1; seen != records; sleep_ms(200)) seen = records;  // Ends only if the records block.
  check(cuEventQuery(event));
  records = -100;
  release(gate);
  freer.join();
  recorder.join();
}

template <class Body>
CUresult capture_during(Body disturbance) {
  CUstream stream = make_stream(CU_STREAM_DEFAULT);
  CUgraph graph = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  launch(add, stream);
  in_thread([&] { disturbance(stream); }).join();
  return cuStreamEndCapture(stream, &graph);
}

void relax() {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  check(cuThreadExchangeStreamCaptureMode(&mode));
}

void capture() {
  constexpr CUresult broken = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  CUevent event = make_event();
  expect(capture_during([&](CUstream) { cuEventQuery(event); }) == broken);
  expect(capture_during([](CUstream) { expect(try_launch(add) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT); }) == broken);
  check(capture_during([&](CUstream) {
    relax();
    check(cuEventQuery(event));
  }));
  const CUresult queried = capture_during([](CUstream stream) {
    relax();
    cuStreamQuery(stream);
  });
  expect(queried == broken);
}

void launch_completion() {
  CUevent events[] = {make_event(), make_event()};
  for (CUevent event : events) {
    CUlaunchAttribute attribute{static_cast<CUlaunchAttributeID>(12)};
    attribute.value.programmaticEvent.event = event;
    const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, nullptr, &attribute, 1};
    check(cuLaunchKernelEx(&config, spin, nullptr, nullptr));
  }
  expect(cuEventQuery(events[0]) == CUDA_SUCCESS && cuEventQuery(events[1]) == CUDA_ERROR_NOT_READY);
}

void foreign_event() {
  CUevent event = make_event();
  use_device(1);
  expect(cuEventRecord(event, nullptr) == CUDA_ERROR_INVALID_HANDLE);
  check(cuStreamWaitEvent(nullptr, event, 0));
}

void stale_event() {
  CUevent event = make_event();
  check(cuDevicePrimaryCtxReset(0));
  use_device();
  cuEventQuery(event);
}

void* address_of(const char* name, int version, cuuint64_t flags = 0) {
  void* address = nullptr;
  check(cuGetProcAddress(name, &address, version, flags, nullptr));
  return address;
}

void look_up() {
  expect(address_of("cuMemAlloc", 12000) == reinterpret_cast<void*>(&cuMemAlloc));
  expect(address_of("cuCtxSynchronize", 12080) == reinterpret_cast<void*>(&cuCtxSynchronize));
  expect(address_of("cuCtxSynchronize", 13000) != address_of("cuCtxSynchronize", 12080));
  expect(address_of("cuLaunchKernel", 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) !=
         address_of("cuLaunchKernel", 12000));
  expect(address_of("cuFuncGetName", 12000) == nullptr && address_of("cuFuncGetName", 12030) != nullptr);
}

struct Rule {
  std::string_view name;
  void (*verify)();
};

constexpr Rule rules[] = {
    {"legacy_order", legacy_order},
    {"full_queue", full_queue},
    {"driver_lock", driver_lock},
    {"capture", capture},
    {"launch_completion", launch_completion},
    {"foreign_event", foreign_event},
    {"stale_event", stale_event},
    {"look_up", look_up},
};

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2);
  context = use_device();
  add = load_kernel("add", "add");
  spin = load_kernel("spin", "spin");
  for (const Rule& rule : rules) {
    if (rule.name != argv[1]) continue;
    rule.verify();
    say("holds");
  }
}
