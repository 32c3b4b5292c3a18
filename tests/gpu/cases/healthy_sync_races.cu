// One thread launches a kernel and releases it on the next line, while another repeats a call that may wait for the
// whole device. If a tool's own call between the launch and the release blocks behind that one, the kernel gives up.
// expect: none
// build: -lcuda
#include <cuda.h>
#include <cuda_profiler_api.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "await_word_ptx.cuh"
#include "green_context.cuh"
#include "spin.cuh"

constexpr size_t page = 2 << 20;
__device__ int symbol;
int* words;
cudaStream_t side, aside;

__global__ void await_round(int* released, int round, int* gave_up) {
  spin_until(released, round, 2);
  if (*static_cast<volatile int*>(released) != round) *gave_up = 1;
}

__global__ void count(int* out) { ++*out; }

// Launching it makes the driver enlarge every thread's stack.
__global__ void use_deep_stack(int* out) {
  volatile int local[1024];
  for (int i = 0; i < 1024; ++i) local[i] = i;
  *out = local[*out % 1024];
}

void device_memory() { require(cudaFree(device_words())); }
void pinned_memory() { require(cudaFreeHost(mapped_word())); }

void registered_memory() {
  alignas(4096) static char bytes[4096];
  require(cudaHostRegister(bytes, sizeof bytes, cudaHostRegisterMapped));
  require(cudaHostUnregister(bytes));
}

void managed_memory() {
  void* bytes;
  const cudaMemLocation gpu{cudaMemLocationTypeDevice, 0};
  require(cudaMallocManaged(&bytes, page));
  require(cudaMemAdvise(bytes, page, cudaMemAdviseSetPreferredLocation, gpu));
  require(cudaMemPrefetchAsync(bytes, page, gpu, 0, side));
  require(cudaStreamSynchronize(side));
  require(cudaFree(bytes));
}

void pooled_memory() {
  const cudaMemPoolProps properties{cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, 0}};
  cudaMemPool_t pool;
  void* bytes;
  require(cudaMemPoolCreate(&pool, &properties));
  require(cudaMallocFromPoolAsync(&bytes, page, pool, side));
  require(cudaFreeAsync(bytes, side));
  require(cudaStreamSynchronize(side));
  require(cudaMemPoolTrimTo(pool, 0));
  require(cudaMemPoolDestroy(pool));
}

void mapped_memory() {
  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory;
  CUdeviceptr address;
  require(cuMemAddressReserve(&address, page, 0, 0, 0));
  require(cuMemCreate(&memory, page, &properties, 0));
  require(cuMemMap(address, page, 0, memory, 0));
  require(cuMemSetAccess(address, page, &access, 1));
  require(cuMemUnmap(address, page));
  require(cuMemRelease(memory));
  require(cuMemAddressFree(address, page));
}

void exported_memory() {
  cudaIpcMemHandle_t handle;
  int* shared = device_words(page);
  require(cudaIpcGetMemHandle(&handle, shared));
  require(cudaFree(shared));
}

void textures() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{cudaResourceTypeArray};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  cudaMipmappedArray_t levels;
  require(cudaMallocArray(&resource.res.array.array, &format, 64, 64, cudaArraySurfaceLoadStore));
  require(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  require(cudaCreateSurfaceObject(&surface, &resource));
  require(cudaDestroySurfaceObject(surface));
  require(cudaDestroyTextureObject(texture));
  require(cudaFreeArray(resource.res.array.array));
  require(cudaMallocMipmappedArray(&levels, &format, {64, 64, 0}, 2));
  require(cudaFreeMipmappedArray(levels));
}

void copies() {
  static char pageable[page];
  require(cudaMemset(words, 0, page));
  require(cudaMemcpy(words, pageable, page, cudaMemcpyHostToDevice));
  require(cudaMemcpy(pageable, words, page, cudaMemcpyDeviceToHost));
  require(cudaMemcpy2D(pageable, 64, words, 64, 32, 32, cudaMemcpyDeviceToHost));
  require(cudaMemcpyToSymbol(symbol, pageable, sizeof symbol));
  require(cudaMemcpyFromSymbol(pageable, symbol, sizeof symbol));
}

void limits() {
  require(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
  require(cudaDeviceSetLimit(cudaLimitStackSize, 1024));
  require(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, page));
  require(cudaCtxResetPersistingL2Cache());
  require(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 0));
  require(cudaDeviceSetCacheConfig(cudaFuncCachePreferNone));
}

void kernel_attributes() {
  require(cudaFuncSetAttribute(count, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
  require(cudaFuncSetCacheConfig(count, cudaFuncCachePreferL1));
  count<<<1, 1, 60000, side>>>(words);
  require(cudaStreamSynchronize(side));
}

void growing_stack() {
  require(cudaDeviceSetLimit(cudaLimitStackSize, 1024));
  use_deep_stack<<<1, 1, 0, side>>>(words);
  require(cudaStreamSynchronize(side));
}

template <class Launch>
cudaGraphExec_t graph_of(Launch launch) {
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  require(cudaStreamBeginCapture(side, cudaStreamCaptureModeRelaxed));
  launch();
  require(cudaStreamEndCapture(side, &graph));
  require(cudaGraphInstantiate(&replay, graph));
  require(cudaGraphDestroy(graph));
  return replay;
}

cudaGraphExec_t graph_with_deep_stack() {
  return graph_of([] { use_deep_stack<<<1, 1, 0, side>>>(words); });
}

void growing_stack_in_instantiation() {
  require(cudaDeviceSetLimit(cudaLimitStackSize, 1024));
  require(cudaGraphExecDestroy(graph_with_deep_stack()));
}

void growing_stack_in_replay() {
  static const cudaGraphExec_t replay = graph_with_deep_stack();
  require(cudaDeviceSetLimit(cudaLimitStackSize, 1024));
  require(cudaGraphLaunch(replay, side));
  require(cudaStreamSynchronize(side));
}

// Whichever call meets a library's kernel first loads it into the context.
template <class Use>
void with_new_kernel(Use use) {
  CUlibrary library;
  CUkernel kernel;
  int value = 0;
  void* arguments[] = {&words, &value};
  require(cuLibraryLoadData(&library, await_word_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  require(cuLibraryGetKernel(&kernel, library, "await_word"));
  use(kernel, arguments);
  require(cuLibraryUnload(library));
}

void load_by_name() {
  with_new_kernel([](CUkernel kernel, void**) {
    CUfunction function;
    require(cuKernelGetFunction(&function, kernel));
  });
}

void load_by_question() {
  with_new_kernel([](CUkernel kernel, void**) {
    int blocks;
    require(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reinterpret_cast<CUfunction>(kernel), 32, 0));
  });
}

void load_by_capture() {
  with_new_kernel([](CUkernel kernel, void** arguments) {
    const auto function = reinterpret_cast<CUfunction>(kernel);
    require(cudaGraphExecDestroy(
        graph_of([&] { require(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, side, arguments, nullptr)); })));
  });
}

void load_by_node() {
  with_new_kernel([](CUkernel kernel, void** arguments) {
    const CUDA_KERNEL_NODE_PARAMS launch{nullptr, 1, 1, 1, 1, 1, 1, 0, arguments, nullptr, kernel};
    CUgraph graph;
    CUgraphNode node;
    require(cuGraphCreate(&graph, 0));
    require(cuGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
    require(cuGraphDestroy(graph));
  });
}

void load_by_edit() {
  with_new_kernel([](CUkernel kernel, void** arguments) {
    cudaFunction_t loaded;
    require(cudaGetFuncBySymbol(&loaded, reinterpret_cast<void*>(count)));
    const CUDA_KERNEL_NODE_PARAMS first{loaded, 1, 1, 1, 1, 1, 1, 0, arguments};
    const CUDA_KERNEL_NODE_PARAMS second{nullptr, 1, 1, 1, 1, 1, 1, 0, arguments, nullptr, kernel};
    CUgraph graph;
    CUgraphNode node;
    require(cuGraphCreate(&graph, 0));
    require(cuGraphAddKernelNode(&node, graph, nullptr, 0, &first));
    require(cuGraphKernelNodeSetParams(node, &second));
    require(cuGraphDestroy(graph));
  });
}

// The driver may refuse a library's kernel here.
void load_by_setting() {
  with_new_kernel([](CUkernel kernel, void**) {
    cuFuncSetCacheConfig(reinterpret_cast<CUfunction>(kernel), CU_FUNC_CACHE_PREFER_L1);
  });
}

void modules() {
  CUmodule module;
  CUfunction function;
  require(cuModuleLoadData(&module, await_word_ptx));
  require(cuModuleGetFunction(&function, module, "await_word"));
  require(cuModuleUnload(module));
}

void graphs() {
  cudaGraphExec_t replay = graph_of([] {
    int* scratch;
    require(cudaMallocAsync(&scratch, page, side));
    count<<<1, 1, 0, side>>>(scratch);
    require(cudaFreeAsync(scratch, side));
  });
  require(cudaGraphUpload(replay, side));
  require(cudaGraphLaunch(replay, side));
  require(cudaGraphExecDestroy(replay));
  require(cudaStreamSynchronize(side));
  require(cudaDeviceGraphMemTrim(0));
}

void streams_and_events() {
  cudaStream_t stream = own_stream();
  cudaEvent_t event;
  require(cudaEventCreateWithFlags(&event, cudaEventInterprocess | cudaEventDisableTiming));
  require(cudaEventRecord(event, stream));
  require(cudaEventSynchronize(event));
  require(cudaEventDestroy(event));
  require(cudaStreamDestroy(stream));
}

void contexts() {
  CUcontext context;
  require(cuCtxCreate(&context, nullptr, 0, 0));
  require(cuCtxDestroy(context));
}

void green_contexts() {
  CUgreenCtx green = make_green_context();
  CUstream stream;
  require(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  require(cuStreamDestroy(stream));
  require(cuGreenCtxDestroy(green));
}

void syncs() {
  size_t free_bytes, all_bytes;
  require(cudaDeviceSynchronize());
  require(cudaMemGetInfo(&free_bytes, &all_bytes));
  require(cudaProfilerStart());
  require(cudaProfilerStop());
}

// Returns whether every kernel was released in time.
bool race(void (*step)(), cudaStream_t stream, long& rounds) {
  static int *released = mapped_word(), *gave_up = mapped_word();
  std::atomic<bool> done{false};
  *gave_up = 0;
  std::thread rival([&] {
    require(cudaSetDevice(0));
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(400);
    do step(), usleep(20);
    while (std::chrono::steady_clock::now() < end);
    done = true;
  });
  for (; !done && *gave_up == 0; ++rounds) {
    const int round = *released + 1;
    if (round % 4 != 0) count<<<1, 1, 0, aside>>>(words + 1);  // A change of stream changes which markers are queued.
    await_round<<<1, 1, 0, stream>>>(released, round, gave_up);
    *static_cast<volatile int*>(released) = round;
    require(cudaStreamSynchronize(stream));
    require(cudaStreamSynchronize(aside));
  }
  rival.join();
  return *gave_up == 0;
}

int main() {
#define STEP(name) std::pair<const char*, void (*)()>(#name, name)
  const auto steps = {STEP(device_memory),
                      STEP(pinned_memory),
                      STEP(registered_memory),
                      STEP(managed_memory),
                      STEP(pooled_memory),
                      STEP(mapped_memory),
                      STEP(exported_memory),
                      STEP(textures),
                      STEP(copies),
                      STEP(limits),
                      STEP(kernel_attributes),
                      STEP(growing_stack),
                      STEP(modules),
                      STEP(growing_stack_in_instantiation),
                      STEP(growing_stack_in_replay),
                      STEP(load_by_name),
                      STEP(load_by_question),
                      STEP(load_by_capture),
                      STEP(load_by_node),
                      STEP(load_by_edit),
                      STEP(load_by_setting),
                      STEP(graphs),
                      STEP(streams_and_events),
                      STEP(contexts),
                      STEP(green_contexts),
                      STEP(syncs)};
  words = device_words(page);
  side = own_stream(), aside = own_stream();
  preload(count);
  preload(await_round);
  long rounds = 0;
  int deadlocks = 0;
  for (cudaStream_t stream : {own_stream(), cudaStreamLegacy}) {
    for (const auto& [name, step] : steps) {
      if (race(step, stream, rounds)) continue;
      std::printf("%s deadlocked a launch on %s stream\n", name, stream == cudaStreamLegacy ? "the legacy" : "its own");
      std::fflush(stdout);
      ++deadlocks;
    }
  }
  std::printf("%ld launches raced %zu groups of calls\n", rounds, steps.size());
  return deadlocks != 0;
}
