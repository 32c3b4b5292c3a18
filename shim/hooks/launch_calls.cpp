#include <algorithm>
#include <cstring>

#include "hooks/gpu.hpp"
#include "hooks/handlers.hpp"
#include "recorder/captures.hpp"
#include "recorder/submission.hpp"

namespace cuhang::hooks {
namespace {

using recorder::Manner;

constexpr std::size_t most_attributes = 7;

struct Request {
  void* kernel;
  const Launch& launch;
  void* parameters;
  void* extra = nullptr;
  std::span<const abi::LaunchAttribute> attributes = {};
  bool can_carry_marker = false;
};

// A dependent launch starts before its predecessor has finished. Attributes that were not measured count as such.
bool starts_in_order(const abi::LaunchAttribute& attribute) {
  switch (attribute.id) {
    case abi::ignored:
    case abi::cluster_dimension:
    case abi::cluster_scheduling_policy:
    case abi::priority:
    case abi::memory_sync_domain: return true;
    case abi::cooperative:
    case abi::programmatic_serialization: return attribute.flag == 0;
    default: return false;
  }
}

// It goes through another symbol than the program called, to which a null stream may mean another stream.
int launch_with_marker(const Request& request, void* marker) {
  std::array<abi::LaunchAttribute, most_attributes + 1> attributes;
  abi::LaunchAttribute& added = *std::ranges::copy(request.attributes, attributes.begin()).out;
  added.id = abi::launch_completion_event;
  added.words = {recorder::key_of(marker)};
  const auto count = static_cast<unsigned>(request.attributes.size() + 1);
  const abi::LaunchConfig config{request.launch.geometry, request.launch.stream.handle(), attributes.data(), count};
  return launch_with_attributes(config, request.kernel, request.parameters, request.extra);
}

// A launch that fails has no effect, so the program's own call can follow and give the error that it would have got.
int launch_in(recorder::Submission& submission, recorder::Context& context, const Real& real, const Request& request) {
  void* marker = submission.start_marker();
  if (marker == nullptr) return real();
  if (launch_with_marker(request, marker) == 0) [[likely]]
    return 0;
  submission.drop_start_marker();
  const int result = real();
  if (result == 0) context.start_markers = false;
  return result;
}

// Flattened, so that the steps of a launch share their loads and lie together in memory.
[[gnu::flatten]] int submit(Call& call, const Real& real, const Request& request) {
  const recorder::Kernel kernel = call.recorder().kernels.find(request.kernel);
  record::Invocation& invocation = call.entry().invocation;
  record::put(invocation.kernel, kernel.name);
  const record::LaunchCells cells{request.launch.geometry, 0, recorder::key_of(request.kernel)};
  std::memcpy(invocation.cells.data(), &cells, sizeof cells);
  recorder::Stream* stream = running_stream(call, request.launch.stream);
  if (stream == nullptr) [[unlikely]]
    return capture(call, real);
  recorder::note_launched(call.thread(), kernel.name);

  recorder::Context& context = *stream->context;
  const bool carries = request.can_carry_marker && is_own_launch_function(real.target());
  const Manner usual = carries ? Manner::launches : Manner::queues;
  const bool has_run = kernel.has_run_in(context.id);
  call.entry().kernel_has_run = has_run;
  const Manner manner = has_run ? usual : carries ? Manner::may_load : Manner::may_load_plainly;
  recorder::Submission submission(call.thread(), *stream, call.entry(), manner);
  const int result = launch_in(submission, context, real, request);
  if (result != 0) [[unlikely]] {
    submission.abandon();
    return result;
  }
  const std::uint64_t sizes = call.recorder().kernels.count_launch(request.kernel, kernel, context.id);
  submission.commit(Action::kernel,
                    {.scalar_sizes = sizes, .parameters = static_cast<void* const*>(request.parameters)});
  return result;
}

}  // namespace

int launch(Call& call, const Real& real, void* kernel, const Launch& launch, void* parameters, void* extra) {
  return submit(call, real, {kernel, launch, parameters, extra, {}, true});
}

int launch_cooperative(Call& call, const Real& real, void* kernel, const Launch& launch, void* parameters) {
  return submit(call, real, {kernel, launch, parameters});
}

int launch_configured(Call& call, const Real& real, void* kernel, void* config, StreamName defaults, void* parameters,
                      void* extra) {
  const auto* given = static_cast<const abi::LaunchConfig*>(config);
  if (given == nullptr || (given->attributes == nullptr && given->attribute_count != 0)) return real();
  const std::span attributes(given->attributes, given->attribute_count);
  const bool plain = attributes.size() <= most_attributes && std::ranges::all_of(attributes, starts_in_order);
  const Launch launch{given->geometry, {given->stream, defaults.per_thread}};
  return submit(call, real, {kernel, launch, parameters, extra, attributes, plain});
}

// One call launches on several devices, so the kernels are listed after it, one by one.
int launch_on_devices(Call& call, const Real& real, void* launches, unsigned count) {
  const int result = fence_context(call, real);
  const auto done = [] { return 0; };
  for (const abi::DeviceLaunch& one :
       std::span(static_cast<const abi::DeviceLaunch*>(launches), result == 0 ? count : 0)) {
    submit(call, Real(done, nullptr), {one.kernel, {one.geometry, {one.stream, false}}, one.parameters});
  }
  return result;
}

// The block's shape was set by an earlier call, and is shown as zero.
int launch_grid(Call& call, const Real& real, void* kernel, int width, int height, StreamName stream) {
  const record::Geometry geometry{{static_cast<unsigned>(width), static_cast<unsigned>(height), 1}, {}, 0};
  return submit(call, real, {kernel, {geometry, stream}, nullptr});
}

}  // namespace cuhang::hooks
