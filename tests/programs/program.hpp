// What the test programs share. fake_driver/kernel.hpp describes the kernels.
#pragma once

#include <cuda.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

// Newer headers hide the only form that both fake drivers have.
extern "C" CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device);

inline void expect(bool condition, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (condition) return;
  std::fprintf(stderr, "%s:%d: not as expected\n", file, line);
  std::_Exit(EXIT_FAILURE);
}

inline void check(CUresult result, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "%s:%d: CUDA error %d\n", file, line, result);
  std::_Exit(EXIT_FAILURE);
}

// The two halves of a handshake with the test.
inline void say(const char* line) {
  std::puts(line);
  std::fflush(stdout);
}

inline void await_test() {
  char byte = 0;
  expect(read(STDIN_FILENO, &byte, 1) == 1);
}

inline CUcontext use_device(CUdevice device = 0) {
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  return context;
}

inline CUfunction load_kernel(const char* behaviour, const char* name) {
  char image[256];
  std::snprintf(image, sizeof image, "%s %s", behaviour, name);
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(cuModuleLoadData(&module, image));
  check(cuModuleGetFunction(&function, module, name));
  return function;
}

inline CUstream make_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
  CUstream stream = nullptr;
  check(cuStreamCreate(&stream, flags));
  return stream;
}

inline CUevent make_event() {
  CUevent event = nullptr;
  check(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  return event;
}

inline CUresult try_launch(CUfunction kernel, CUstream stream = nullptr, int* word = nullptr, int value = 1) {
  void* parameters[] = {&word, &value};
  return cuLaunchKernel(kernel, 4, 2, 1, 128, 1, 1, 64, stream, parameters, nullptr);
}

inline void launch(CUfunction kernel, CUstream stream = nullptr, int* word = nullptr, int value = 1) {
  check(try_launch(kernel, stream, word, value));
}

inline CUgraphExec graph_of(CUfunction kernel, CUstream stream) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  launch(kernel, stream);
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

// Lets a `spin` kernel end.
inline void release(int& word, int value = 1) { __atomic_store_n(&word, value, __ATOMIC_SEQ_CST); }

inline void sleep_ms(unsigned milliseconds) { usleep(milliseconds * 1000); }
