#include <atomic>
#include <cstdlib>
#include <memory>
#include <span>
#include <string_view>
#include <thread>
#include <utility>

#include "capture.hpp"
#include "context.hpp"
#include "driver.hpp"
#include "event.hpp"
#include "kernel.hpp"
#include "locks.hpp"
#include "stream.hpp"

namespace cuhang::fake {
namespace {

constexpr int launch_completion_attribute = 12;  // Headers before 12.3 have no name for it.

bool launches_block() {
  static const char* const setting = std::getenv("CUDA_LAUNCH_BLOCKING");
  return setting != nullptr && std::string_view(setting) == "1";
}

bool loads_lazily() {
  static const char* const setting = std::getenv("CUDA_MODULE_LOADING");
  return setting != nullptr && std::string_view(setting) == "LAZY";
}

CUevent launch_completion_event(const CUlaunchConfig& config) {
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (static_cast<int>(attribute.id) != launch_completion_attribute) continue;
    require(driver_version >= 12030, CUDA_ERROR_INVALID_VALUE);
    return attribute.value.programmaticEvent.event;  // Both attributes' values begin with their event.
  }
  return nullptr;
}

void require_valid_shape(const CUlaunchConfig& config, const Kernel& kernel) {
  const std::uint64_t threads = std::uint64_t{config.blockDimX} * config.blockDimY * config.blockDimZ;
  require(threads > 0 && threads <= most_threads_per_block, CUDA_ERROR_INVALID_VALUE);
  require(config.gridDimX > 0 && config.gridDimY > 0 && config.gridDimZ > 0, CUDA_ERROR_INVALID_VALUE);
  require(std::cmp_less_equal(config.sharedMemBytes, kernel.dynamic_shared_limit), CUDA_ERROR_INVALID_VALUE);
  require(std::cmp_less_equal(threads, kernel.most_threads()), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
}

void launch(const CUlaunchConfig& config, CUfunction function, void** parameters) {
  const auto queue = queue_of(config.hStream);
  require(function != nullptr && function->loaded, CUDA_ERROR_INVALID_HANDLE);
  require(function->context == nullptr || function->context == queue->context, CUDA_ERROR_INVALID_HANDLE);
  require_valid_shape(config, function->kernel);
  CUevent started = launch_completion_event(config);
  if (started != nullptr) require_same_context(started, *queue);

  if (!queue->capture) grow_stacks_for(function, *queue->context);
  if (queue->capture) load_for_graph(function, *queue->context);
  Operation operation{.work = kernel_work(function->kernel.behaviour, parameters, *queue->context), .is_kernel = true};
  if (!std::exchange(function->on_gpu, true) && loads_lazily()) operation.after = running_kernels(*queue->context);
  const Position position = submit(StreamLock(queue), std::move(operation));
  if (queue->capture) {
    CUgraphNode_st& node = *queue->capture->graph.nodes.back();
    node.type = CU_GRAPH_NODE_TYPE_KERNEL;
    node.kernel = {function,         config.gridDimX,  config.gridDimY,  config.gridDimZ,
                   config.blockDimX, config.blockDimY, config.blockDimZ, config.sharedMemBytes};
  }
  if (started != nullptr) {
    started->position = {position.queue, position.sequence, true};
    started->capture = queue->capture;
  }
  if (launches_block()) wait_for({position});
}

// On a thread of its own, because it may block and work must not.
Work host_function_work(CUhostFn function, void* data) {
  return [function, data, returned = std::shared_ptr<std::atomic<bool>>()]() mutable {
    if (!returned) {
      returned = std::make_shared<std::atomic<bool>>(false);
      std::thread([function, data, returned] {
        function(data);
        *returned = true;
      }).detach();
    }
    return returned->load();
  };
}

}  // namespace

extern "C" {

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters,
                        void** /*extra*/) {
  const CUlaunchConfig config{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream};
  return serve([&] { launch(config, function, parameters); });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                   CUstream stream, void** parameters) {
  const CUlaunchConfig config{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream};
  return serve([&] { launch(config, function, parameters); });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters, void** /*extra*/) {
  return serve([&] {
    require(config != nullptr, CUDA_ERROR_INVALID_VALUE);
    launch(*config, function, parameters);
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return serve([&] { submit(stream, host_function_work(function, data)); });
}

}  // extern "C"
}  // namespace cuhang::fake
