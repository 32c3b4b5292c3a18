// The calls that wait for the whole device. Each function prepares one, which needs an idle device, and returns it.
#pragma once

#include <functional>

#include "scenario.hpp"

using Deferred = std::function<CUresult()>;

inline Deferred free_memory() {
  return [word = device_word()] { return cuMemFree(word); };
}

inline Deferred free_host() {
  void* pinned = nullptr;
  check(cuMemAllocHost(&pinned, 8));
  return [pinned] { return cuMemFreeHost(pinned); };
}

inline Deferred unregister() {
  static int word = 0;
  check(cuMemHostRegister(&word, sizeof word, 0));
  return [] { return cuMemHostUnregister(&word); };
}

inline Deferred destroy_array() {
  const CUDA_ARRAY_DESCRIPTOR shape{8, 8, CU_AD_FORMAT_FLOAT, 1};
  CUarray array = nullptr;
  check(cuArrayCreate(&array, &shape));
  return [array] { return cuArrayDestroy(array); };
}

inline Deferred set_limit() {
  return [] { return cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096); };
}

inline Deferred load_module() {
  return [module = CUmodule()]() mutable { return cuModuleLoadData(&module, "add extra"); };
}

inline Deferred unload_module() {
  CUmodule module = nullptr;
  check(cuModuleLoadData(&module, "add extra"));
  return [module] { return cuModuleUnload(module); };
}

inline CUlibrary make_library() {
  CUlibrary library = nullptr;
  check(cuLibraryLoadData(&library, "add extra", nullptr, nullptr, 0, nullptr, nullptr, 0));
  return library;
}

inline Deferred unload_library() {
  return [library = make_library()] { return cuLibraryUnload(library); };
}

inline Deferred get_function() {
  CUkernel kernel = nullptr;
  check(cuLibraryGetKernel(&kernel, make_library(), "extra"));
  return [kernel, function = CUfunction()]() mutable { return cuKernelGetFunction(&function, kernel); };
}

inline CUfunction heavy_kernel_after_a_limit(CUstream stream) {
  static CUfunction heavy = load_kernel("heavy", "deep");
  launch(heavy, stream);
  check(cuStreamSynchronize(stream));
  check(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1024));
  return heavy;
}

inline CUgraph capture_of(CUfunction kernel, CUstream stream) {
  CUgraph graph = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  launch(kernel, stream);
  check(cuStreamEndCapture(stream, &graph));
  return graph;
}

inline Deferred grow_in_launch() {
  static CUstream stream = make_stream();
  return [heavy = heavy_kernel_after_a_limit(stream)] { return try_launch(heavy, stream); };
}

inline Deferred grow_in_instantiation() {
  static CUstream stream = make_stream();
  return [graph = capture_of(heavy_kernel_after_a_limit(stream), stream), made = CUgraphExec()]() mutable {
    return cuGraphInstantiateWithFlags(&made, graph, 0);
  };
}

inline Deferred load_in_capture() {
  static CUstream stream = make_stream();
  CUkernel kernel = nullptr;
  check(cuLibraryGetKernel(&kernel, make_library(), "extra"));
  return [kernel] { return cuGraphDestroy(capture_of(reinterpret_cast<CUfunction>(kernel), stream)); };
}

inline Deferred load_in_edit() {
  static CUfunction loaded = load_kernel("add", "loaded");
  static CUgraph graph = capture_of(loaded, make_stream());
  CUgraphNode node = nullptr;
  size_t count = 1;
  CUkernel kernel = nullptr;
  CUDA_KERNEL_NODE_PARAMS parameters{};
  check(cuGraphGetNodes(graph, &node, &count));
  check(cuLibraryGetKernel(&kernel, make_library(), "extra"));
  parameters.func = reinterpret_cast<CUfunction>(kernel);
  sleep_ms(1);  // The load above has kept markers away, and the edit is to meet one.
  return [node, parameters] { return cuGraphKernelNodeSetParams(node, &parameters); };
}

inline Deferred prepare_exclusive_wait(std::string_view name) {
  return choose<Deferred (*)()>(name, {{"cuMemFree", free_memory},
                                       {"cuMemFreeHost", free_host},
                                       {"cuMemHostUnregister", unregister},
                                       {"cuArrayDestroy", destroy_array},
                                       {"cuCtxSetLimit", set_limit},
                                       {"cuModuleLoadData", load_module},
                                       {"cuLibraryUnload", unload_library},
                                       {"growing_launch", grow_in_launch},
                                       {"growing_instantiation", grow_in_instantiation},
                                       {"captured_Kernel", load_in_capture},
                                       {"edited_Kernel", load_in_edit},
                                       {"cuKernelGetFunction", get_function}})();
}
