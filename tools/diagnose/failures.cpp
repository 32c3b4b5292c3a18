#include "diagnose/failures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "diagnose/wording.hpp"
#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/origins.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"
#include "record/errors.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Action;
using dump::Dump;
using dump::Failure;
using dump::Verdict;

int result_of(const Failure& failure) { return static_cast<int>(failure.call.result.value_or(0)); }

std::string error_text(int result) {
  static const std::map<int, const char*> meanings = {{1, "invalid argument"},
                                                      {9, "invalid configuration"},
                                                      {98, "invalid device function"},
                                                      {200, "invalid kernel image"},
                                                      {201, "invalid context"},
                                                      {209, "no code for this GPU"},
                                                      {214, "uncorrectable ECC error"},
                                                      {218, "invalid PTX"},
                                                      {220, "uncorrectable NVLink error"},
                                                      {221, "no PTX compiler"},
                                                      {222, "unsupported PTX version"},
                                                      {223, "JIT compilation is disabled"},
                                                      {400, "invalid handle"},
                                                      {700, "illegal memory access"},
                                                      {701, "too many resources"},
                                                      {702, "launch timed out"},
                                                      {710, "device-side assert"},
                                                      {714, "stack overflow"},
                                                      {715, "illegal instruction"},
                                                      {716, "misaligned address"},
                                                      {717, "wrong address space"},
                                                      {718, "invalid program counter"},
                                                      {719, "launch failure"},
                                                      {720, "cooperative launch too large"}};
  const auto found = meanings.find(result);
  return found == meanings.end() ? fmt::format("CUDA error {}", result)
                                 : fmt::format("{} (CUDA error {})", found->second, result);
}

std::string written_call(const Dump& dump, const Failure& failure) {
  return dump::user_call(dump.code, failure.stack, failure.outer_call.empty() ? failure.call.name : failure.outer_call);
}

// After a fault no marker answers, so all that was not known to have finished is a candidate. One stands for its like.
std::vector<dump::Operation> suspects_of(const Dump& dump, const Failure& fault, Action last_kind,
                                         std::vector<dump::Position>& positions) {
  std::vector<dump::Operation> suspects;
  std::set<std::pair<std::string, std::optional<std::size_t>>> seen;
  for (const dump::Stream& stream : dump.streams) {
    if (stream.device != fault.device) continue;
    for (const dump::Operation& operation : dump::unfinished(stream)) {
      if (operation.action > last_kind || !seen.emplace(operation.name, operation.stack).second) continue;
      suspects.push_back(operation);
      positions.push_back({stream.id, operation.sequence});
    }
  }
  return suspects;
}

// Libraries try kernels and code that may not suit the GPU, and fall back. So do callers of a mere load.
bool loses_work(const Dump& dump, const Failure& failure) {
  const bool launches = failure.call.action != Action::load || written_call(dump, failure).starts_with("cudaLaunch");
  if (!failure.stack || dump.code.stacks[*failure.stack].empty()) return launches;
  const dump::Stack& stack = dump.code.stacks[*failure.stack];
  const auto is_vendors = [&](std::size_t frame) {
    return dump::is_vendor_library(dump::module_name(dump.code, dump.code.frames[frame]));
  };
  // In a stripped program nothing shows the launch, but little else makes its runtime ask for a kernel.
  const bool is_stripped =
      dump::owners(dump.code, stack).front() == dump::Owner::user && dump.code.frames[stack.front()].symbol.empty();
  return std::ranges::none_of(stack, is_vendors) &&
         (launches || (is_stripped && failure.call.name == "cuLibraryGetKernel"));
}

struct Reason {
  std::string cause;
  std::string advice;
};

Reason unfit_code(const Dump& dump, const Failure& failure) {
  const dump::Gpu* gpu = dump::find_by(dump.gpus, &dump::Gpu::index, failure.device);
  if (gpu == nullptr) return {};
  std::string number = gpu->compute_capability;
  std::erase(number, '.');
  Reason reason{fmt::format("GPU {} ({}) is sm_{}.", gpu->index, gpu->name, number),
                fmt::format("Build with nvcc -arch=sm_{}.", number)};
  if (!failure.architectures.empty())
    reason.cause =
        fmt::format("The program holds code for {}, and {}", fmt::join(failure.architectures, ", "), reason.cause);
  if (result_of(failure) == 222)
    reason.advice += fmt::format(" Its PTX is newer than the driver, which knows CUDA {}.", dump.driver.cuda_version);
  return reason;
}

Reason broken_limit(const dump::Launch& launch, const dump::Limits& limits) {
  const std::uint64_t threads = dump::volume(launch.block);
  if (threads == 0 || std::ranges::count(launch.grid, 0U) != 0)
    return {"Its grid or block is empty.", "Skip the launch when there is nothing to do, and round the grid up."};
  if (threads > 1024)
    return {fmt::format("A block has {} threads, and the limit is 1024.", threads),
            "Use smaller blocks, and more of them."};
  if (launch.block[2] > 64)
    return {fmt::format("Its block is {} deep, and the limit is 64.", launch.block[2]), "Put the large extent in x."};
  if (launch.grid[0] > INT32_MAX)
    return {fmt::format("Its grid is {} blocks wide, and the limit is 2147483647.", launch.grid[0]),
            "Look for a negative or overflowed size."};
  if (const auto most = std::max(launch.grid[1], launch.grid[2]); most > 65535) {
    return {fmt::format("Its grid has {} blocks in y or z, and the limit is 65535.", most),
            "Put the large extent in x."};
  }
  if (limits.threads_per_block == 0) return {};
  if (std::cmp_greater(threads, limits.threads_per_block)) {
    return {fmt::format("A block has {} threads, and this kernel's limit is {}, at {} registers each.", threads,
                        limits.threads_per_block, limits.registers),
            "Use smaller blocks, or change its __launch_bounds__."};
  }
  if (launch.shared_bytes <= limits.dynamic_shared_bytes) return {};
  const bool could_fit = launch.shared_bytes + static_cast<double>(limits.static_shared_bytes) <=
                         static_cast<double>(limits.gpu_shared_bytes);
  return {fmt::format("It asks for {} bytes of dynamic shared memory, and its limit is {}.", launch.shared_bytes,
                      limits.dynamic_shared_bytes),
          could_fit ? "Raise the limit with cudaFuncSetAttribute and cudaFuncAttributeMaxDynamicSharedMemorySize."
                    : fmt::format("Use less: this GPU allows a block {} bytes in all.", limits.gpu_shared_bytes)};
}

std::string fault_text(const std::string& culprit, std::size_t places, const std::string& error) {
  if (places == 0) return fmt::format("Work that cuhang did not see being queued has faulted: {}.", error);
  if (places == 1) return fmt::format("{} has faulted: {}.", culprit, error);
  return fmt::format("A launch from one of {} places faulted: {}. It was {}.", places, error, culprit);
}

}  // namespace

std::optional<Verdict> gpu_fault(const Dump& dump) {
  const auto fault = std::find_if(dump.failures.rbegin(), dump.failures.rend(),
                                  [](const Failure& each) { return record::is_fault(result_of(each)); });
  if (fault == dump.failures.rend()) return std::nullopt;
  const bool is_news = dump.trigger == dump::Trigger::failure && fault == dump.failures.rbegin();
  if (!is_news &&
      std::ranges::none_of(dump.streams, [](const dump::Stream& stream) { return stream.error.has_value(); }))
    return std::nullopt;
  Verdict verdict{dump::Kind::gpu_fault, dump::State::failed};
  verdict.failure = dump.failures.rend() - fault - 1;
  const bool is_own = launches_block(dump) && fault->call.action == Action::kernel && !fault->call.kernel.empty();
  auto suspects =
      is_own ? std::vector<dump::Operation>{} : suspects_of(dump, *fault, Action::graph, verdict.operations);
  if (!is_own && suspects.empty()) suspects = suspects_of(dump, *fault, Action::memory, verdict.operations);
  verdict.culprit = is_own ? dump::short_name(fault->call.kernel) : suspects.empty() ? "" : names_of(dump, suspects);
  const bool is_kernel = is_own || (suspects.size() == 1 && suspects.front().launch);
  verdict.summary = fault_text((is_kernel ? "Kernel " : "") + verdict.culprit, is_own ? 1 : suspects.size(),
                               error_text(result_of(*fault)));
  if (!is_own && !fault->call.name.empty())
    verdict.summary += fmt::format(" {} only met the error, as every later call will.", written_call(dump, *fault));
  verdict.advice = is_own || suspects.size() == 1
                       ? "Run it under compute-sanitizer, built with -lineinfo, for the line and the address."
                       : "Run it with CUDA_LAUNCH_BLOCKING=1 for the kernel, or under compute-sanitizer for the line.";
  return verdict;
}

std::optional<Verdict> call_failed(const Dump& dump, const Failure& failure) {
  const int result = result_of(failure);
  if (record::is_fault(result) || !loses_work(dump, failure)) return std::nullopt;
  const bool names_kernel = !failure.call.kernel.empty();
  Verdict verdict{dump::Kind::call_failed, dump::State::failed,
                  names_kernel ? dump::short_name(failure.call.kernel) : written_call(dump, failure)};
  verdict.failure = &failure - dump.failures.data();
  Reason reason;
  if (failure.launch) reason = broken_limit(*failure.launch, failure.limits.value_or(dump::Limits{}));
  if (record::is_unfit_code(result)) reason = unfit_code(dump, failure);
  verdict.summary = names_kernel
                        ? fmt::format("Kernel {} did not run: {}.", verdict.culprit, error_text(result))
                        : fmt::format("{} failed, so its work did not run: {}.", verdict.culprit, error_text(result));
  if (!reason.cause.empty()) verdict.summary += " " + reason.cause;
  if (failure.call.repeats > 1)
    verdict.summary += fmt::format(" It has failed {} times.", dump::count_text(failure.call.repeats));
  verdict.advice = reason.advice;
  return verdict;
}

}  // namespace cuhang::diagnose
