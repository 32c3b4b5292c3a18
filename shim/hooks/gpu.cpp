#include "hooks/gpu.hpp"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "hooks/driver_log.hpp"
#include "hooks/loader.hpp"

namespace cuhang {
namespace {

enum Function {
  ctx_from_green,
  ctx_get_current,
  ctx_get_device,
  ctx_pop,
  ctx_push,
  device_get_attribute,
  device_get_count,
  device_get_name,
  device_get_pci_bus,
  device_get_uuid,
  device_total_memory,
  driver_get_version,
  event_create,
  event_query,
  event_record,
  exchange_capture_mode,
  func_get_attribute,
  func_get_name,
  func_get_param_info,
  graph_get_child,
  graph_get_kernel,
  graph_get_kernel_v2,
  graph_get_nodes,
  graph_get_type,
  kernel_get_attribute,
  kernel_get_name,
  kernel_get_param_info,
  launch_kernel,
  launch_kernel_ptsz,
  launch_kernel_ex,
  launch_kernel_ex_ptsz,
  logs_register_callback,
  occupancy,
  primary_get_state,
  stream_get_ctx,
  stream_get_flags,
  stream_is_capturing,
  stream_query,
  function_count
};

constexpr std::array<const char*, function_count> names = {
    "cuCtxFromGreenCtx",
    "cuCtxGetCurrent",
    "cuCtxGetDevice",
    "cuCtxPopCurrent_v2",
    "cuCtxPushCurrent_v2",
    "cuDeviceGetAttribute",
    "cuDeviceGetCount",
    "cuDeviceGetName",
    "cuDeviceGetPCIBusId",
    "cuDeviceGetUuid_v2",
    "cuDeviceTotalMem_v2",
    "cuDriverGetVersion",
    "cuEventCreate",
    "cuEventQuery",
    "cuEventRecord",
    "cuThreadExchangeStreamCaptureMode",
    "cuFuncGetAttribute",
    "cuFuncGetName",
    "cuFuncGetParamInfo",
    "cuGraphChildGraphNodeGetGraph",
    "cuGraphKernelNodeGetParams",
    "cuGraphKernelNodeGetParams_v2",
    "cuGraphGetNodes",
    "cuGraphNodeGetType",
    "cuKernelGetAttribute",
    "cuKernelGetName",
    "cuKernelGetParamInfo",
    "cuLaunchKernel",
    "cuLaunchKernel_ptsz",
    "cuLaunchKernelEx",
    "cuLaunchKernelEx_ptsz",
    "cuLogsRegisterCallback",
    "cuOccupancyMaxActiveBlocksPerMultiprocessor",
    "cuDevicePrimaryCtxGetState",
    "cuStreamGetCtx",
    "cuStreamGetFlags",
    "cuStreamIsCapturing",
    "cuStreamQuery",
};

std::array<void*, function_count> functions;
int version = 0;
bool failures_are_reported = false;

// The arguments must have exactly the function's types.
template <class... Arguments>
int call(Function function, Arguments... arguments) {
  constexpr int not_supported = 801;
  void* address = functions[function];
  return address == nullptr ? not_supported : reinterpret_cast<int (*)(Arguments...)>(address)(arguments...);
}

int attribute(hooks::abi::DeviceAttribute which, int device) {
  int value = 0;
  call(device_get_attribute, &value, static_cast<int>(which), device);
  return value;
}

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && value[0] != '\0' && std::string_view(value) != "0";
}

bool is_under_nvidia_tool() {
  return is_set("CUDA_INJECTION64_PATH") || is_set("NV_SANITIZER_INJECTION_PORT_BASE") ||
         is_set("NV_COMPUTE_PROFILER_PERFWORKS_DIR");
}

void describe_gpu(record::Gpu& gpu, int device) {
  call(device_get_name, gpu.name.data(), static_cast<int>(gpu.name.size()), device);
  call(device_get_pci_bus, gpu.pci_bus.data(), static_cast<int>(gpu.pci_bus.size()), device);
  call(device_get_uuid, gpu.uuid.data(), device);
  call(device_total_memory, &gpu.total_bytes, device);
  gpu.major = attribute(hooks::abi::capability_major, device);
  gpu.minor = attribute(hooks::abi::capability_minor, device);
  gpu.shared_bytes_per_block = attribute(hooks::abi::most_shared_per_block, device);
  gpu.multiprocessors = attribute(hooks::abi::multiprocessor_count, device);
}

}  // namespace

namespace hooks {

void bind_own_calls(void* driver) {
  std::ranges::transform(names, functions.begin(), [&](const char* name) { return find_symbol(driver, name); });
}

int driver_version() {
  if (version == 0) call(driver_get_version, &version);
  return version;
}

void describe_driver(record::Record& record) {
  driver_version();
  failures_are_reported = is_under_nvidia_tool() || is_set("CUDA_LOG_FILE");
  if (Dl_info library{}; dladdr(functions[driver_get_version], &library) != 0) {
    snprintf(record.driver_library.data(), record.driver_library.size(), "%s", library.dli_fname);
  }
  listen_to_driver(record.driver_log, functions[logs_register_callback]);
  int count = 0;
  call(device_get_count, &count);
  for (int device = 0; device < std::min<int>(count, record::max_gpus); ++device)
    describe_gpu(record.gpus[device], device);
  record::store(record.header.driver_version, version);
}

void* context_of_green(void* green) {
  void* context = nullptr;
  call(ctx_from_green, &context, green);
  return context;
}

bool primary_context_is_active(int device) {
  unsigned flags = 0;
  int active = 0;
  return call(primary_get_state, device, &flags, &active) == 0 && active != 0;
}

std::size_t count_nodes_of_graph(void* graph) {
  std::size_t count = 0;
  return graph != nullptr && call(graph_get_nodes, graph, static_cast<void**>(nullptr), &count) == 0 ? count : 0;
}

recorder::Vector<void*> nodes_of_graph(void* graph) {
  recorder::Vector<void*> nodes;
  std::size_t count = count_nodes_of_graph(graph);
  const bool listed = count != 0 && nodes.resize(count) && call(graph_get_nodes, graph, nodes.begin(), &count) == 0;
  nodes.resize(listed ? std::min(count, nodes.size()) : 0);
  return nodes;
}

unsigned type_of_node(void* node) {
  unsigned type = UINT_MAX;
  call(graph_get_type, node, &type);
  return type;
}

abi::KernelNode parameters_of_kernel_node(void* node) {
  abi::KernelNode parameters{};
  call(functions[graph_get_kernel_v2] != nullptr ? graph_get_kernel_v2 : graph_get_kernel, node, &parameters);
  return parameters;
}

void* graph_of_node(void* node) {
  void* graph = nullptr;
  call(graph_get_child, node, &graph);
  return graph;
}

bool is_own_launch_function(const void* target) {
  const auto launchers = std::span(functions).subspan(launch_kernel, 4);
  return std::ranges::find(launchers, target) != launchers.end();
}

int launch_with_attributes(const abi::LaunchConfig& config, void* kernel, void* parameters, void* extra) {
  return call(launch_kernel_ex, &config, kernel, parameters, extra);
}

}  // namespace hooks

namespace recorder::gpu {

Handle current_context() {
  Handle context = nullptr;
  call(ctx_get_current, &context);
  return context;
}

InContext::InContext(Handle context) : pushed_(current_context() != context && call(ctx_push, context) == 0) {}

InContext::~InContext() {
  Handle context = nullptr;
  if (pushed_) call(ctx_pop, &context);
}

std::optional<StreamFacts> describe_stream(Handle stream) {
  Handle context = nullptr;
  unsigned flags = 0;
  if (call(stream_get_ctx, stream, &context) != 0 || call(stream_get_flags, stream, &flags) != 0) return std::nullopt;
  const bool non_blocking = (flags & hooks::abi::stream_non_blocking) != 0;
  return StreamFacts{context, non_blocking ? record::StreamKind::non_blocking : record::StreamKind::blocking};
}

// The legacy stream answers with an error while a stream that follows it is being captured.
bool is_capturing(Handle stream) {
  int status = 0;
  return call(stream_is_capturing, stream, &status) != 0 || status != 0;
}

std::optional<int> current_device() {
  int device = 0;
  return call(ctx_get_device, &device) == 0 ? std::optional(device) : std::nullopt;
}

// The documentation does not promise when a launch's completion event fires, so it is used only where it was measured.
bool has_exact_start_markers(const record::Gpu& gpu) {
  return gpu.major == 9 && version >= 13000 && !is_set("CUDA_LAUNCH_BLOCKING") && !is_under_nvidia_tool() &&
         attribute(hooks::abi::mps_enabled, current_device().value_or(0)) == 0;
}

void create_markers(std::span<Handle> markers) {
  std::ranges::fill(markers, nullptr);
  for (Handle& marker : markers) {
    if (call(event_create, &marker, hooks::abi::event_disable_timing) != 0) break;
  }
}

bool queue_marker(Handle marker, Handle stream) { return marker != nullptr && call(event_record, marker, stream) == 0; }

void allow_queries_during_capture() {
  int mode = hooks::abi::capture_mode_relaxed;
  call(exchange_capture_mode, &mode);
}

int query_marker(Handle marker) { return call(event_query, marker); }
int query_stream(Handle stream) { return call(stream_query, stream); }

bool names_kernels() { return functions[func_get_name] != nullptr; }

const char* kernel_name(Handle kernel, bool& of_library) {
  const hooks::Unlogged unlogged;
  const char* name = nullptr;
  for (int attempt = 0; attempt < 2; ++attempt, of_library = !of_library) {
    if (call(of_library ? kernel_get_name : func_get_name, &name, kernel) == 0) return name;
  }
  return nullptr;
}

// The only way to find the last parameter is a call that fails, which a sanitizer or the driver's log would report.
std::optional<std::size_t> parameter_size(Handle kernel, bool of_library, std::size_t index) {
  const hooks::Unlogged unlogged;
  std::size_t offset = 0;
  std::size_t size = 0;
  const Function function = of_library ? kernel_get_param_info : func_get_param_info;
  return !failures_are_reported && call(function, kernel, index, &offset, &size) == 0 ? std::optional(size)
                                                                                      : std::nullopt;
}

record::KernelLimits kernel_limits(Handle kernel, bool of_library) {
  const int device = current_device().value_or(0);
  const auto ask = [&](int which) {
    int value = 0;
    if (kernel == nullptr) return value;
    of_library ? call(kernel_get_attribute, &value, which, kernel, device)
               : call(func_get_attribute, &value, which, kernel);
    return value;
  };
  using namespace hooks::abi;
  return {ask(kernel_threads_per_block), ask(kernel_registers), ask(kernel_static_shared), ask(kernel_dynamic_shared)};
}

int blocks_per_multiprocessor(Handle kernel, const record::Geometry& geometry) {
  const auto threads = static_cast<int>(geometry.block[0] * geometry.block[1] * geometry.block[2]);
  int blocks = 0;
  return threads != 0 && call(occupancy, &blocks, kernel, threads, std::size_t{geometry.shared_bytes}) == 0 ? blocks
                                                                                                            : 0;
}

}  // namespace recorder::gpu
}  // namespace cuhang
