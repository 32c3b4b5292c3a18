// Checks one rule of the fake driver, named by the argument. The tests of cuhang mean little unless these hold.
#include <atomic>

#include "device_waits.hpp"

namespace {

CUfunction add = nullptr;
CUfunction spin = nullptr;
int gate = 0;

bool is_idle(CUstream stream) { return cuStreamQuery(stream) == CUDA_SUCCESS; }

void launch_with_completion_event(CUfunction kernel, CUstream stream, CUevent event) {
  CUlaunchAttribute attribute{static_cast<CUlaunchAttributeID>(12)};
  attribute.value.programmaticEvent.event = event;
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream, &attribute, 1};
  check(cuLaunchKernelEx(&config, kernel, nullptr, nullptr));
}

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

void stream_query() {
  CUstream blocking = make_stream(CU_STREAM_DEFAULT);
  launch(spin, blocking, &gate);
  expect(!is_idle(nullptr));
  release(gate);
  check(cuCtxSynchronize());
  launch(spin);
  expect(is_idle(blocking) && !is_idle(nullptr));
}

// It ends only if neither kind of event takes room, and if the exit does not wait for the kernels.
void events_take_no_room() {
  CUevent event = make_event();
  for (int i = 0; i < 1021; ++i) {
    launch_with_completion_event(spin, nullptr, event);
    check(cuEventRecord(event, nullptr));
  }
}

void loaded_library() {
  const Deferred get = get_function();
  check(get());
  launch(spin);
  check(get());
}

void ending_waits() {
  CUcontext created = nullptr;
  int count = 0;
  const auto queue_work = [&] {
    CUfunction increment = load_kernel("add", "increment");
    launch(load_kernel("sleep", "slice"), nullptr, nullptr, 50);
    launch(increment, nullptr, &count);
  };
  queue_work();
  check(cuDevicePrimaryCtxReset(0));
  expect(count == 1);
  check(cuCtxCreate_v2(&created, 0, 0));
  queue_work();
  check(cuCtxDestroy(created));
  expect(count == 2);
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

void legacy_beside_capture() {
  const CUresult queried = capture_during([](CUstream) {
    relax();
    expect(cuStreamQuery(CU_STREAM_LEGACY) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  });
  expect(queried == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  check(capture_during([](CUstream) {
    CUstreamCaptureStatus status{};
    expect(cuStreamIsCapturing(CU_STREAM_LEGACY, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }));
}

void launch_completion() {
  CUevent events[] = {make_event(), make_event()};
  for (CUevent event : events) launch_with_completion_event(spin, nullptr, event);
  expect(cuEventQuery(events[0]) == CUDA_SUCCESS && cuEventQuery(events[1]) == CUDA_ERROR_NOT_READY);
}

void launch_completion_on_full_gpu() {
  CUevent event = make_event();
  CUstream stream = make_stream();
  launch(load_kernel("hog", "hog"), make_stream(), &gate);
  launch_with_completion_event(add, stream, event);
  expect(cuEventQuery(event) == CUDA_SUCCESS && !is_idle(stream));
  release(gate);
  check(cuStreamSynchronize(stream));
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

void lazy_loading() {
  setenv("CUDA_MODULE_LOADING", "LAZY", 1);
  CUfunction newcomer = load_kernel("add", "newcomer");
  CUstream stream = make_stream();
  CUevent started = make_event();
  launch(add, stream);
  launch(spin, make_stream(), &gate);
  launch(add, stream);
  expect(is_idle(stream));
  launch_with_completion_event(newcomer, stream, started);
  expect(cuEventQuery(started) == CUDA_ERROR_NOT_READY);
  release(gate);
  check(cuStreamSynchronize(stream));
}

void late_fault() {
  CUevent earlier = make_event();
  CUstream other = make_stream();
  check(cuEventRecord(earlier, other));
  launch(load_kernel("fault", "stray"));
  int launched = 0;
  int count = 0;
  while (try_launch(add, nullptr, &count) == CUDA_SUCCESS) ++launched;
  expect(launched == 1020 && count == 0);
  for (const CUresult result :
       {cuEventQuery(earlier), cuStreamQuery(other), try_launch(add, other), cuCtxSynchronize()})
    expect(result == CUDA_ERROR_ILLEGAL_ADDRESS);
  check(cuDevicePrimaryCtxReset(0));
  use_device();
  check(cuCtxSynchronize());
}

void launch_limits() {
  const auto launch_with = [](CUfunction kernel, unsigned threads, unsigned shared_bytes) {
    return cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, shared_bytes, nullptr, nullptr, nullptr);
  };
  check(launch_with(add, 1024, 49152));
  expect(launch_with(add, 1025, 0) == CUDA_ERROR_INVALID_VALUE &&
         launch_with(add, 1, 49153) == CUDA_ERROR_INVALID_VALUE);
  check(cuFuncSetAttribute(add, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 49153));
  check(launch_with(add, 1, 49153));
  expect(launch_with(load_kernel("heavy", "heavy"), 513, 0) == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2);
  use_device();
  add = load_kernel("add", "add");
  spin = load_kernel("spin", "spin");
  choose<Scenario>(argv[1], {{"legacy_order", legacy_order},
                             {"full_queue", full_queue},
                             {"stream_query", stream_query},
                             {"events_take_no_room", events_take_no_room},
                             {"loaded_library", loaded_library},
                             {"ending_waits", ending_waits},
                             {"capture", capture},
                             {"legacy_beside_capture", legacy_beside_capture},
                             {"launch_completion", launch_completion},
                             {"launch_completion_on_full_gpu", launch_completion_on_full_gpu},
                             {"foreign_event", foreign_event},
                             {"stale_event", stale_event},
                             {"lazy_loading", lazy_loading},
                             {"late_fault", late_fault},
                             {"launch_limits", launch_limits},
                             {"look_up", look_up}})();
  say("holds");
}
