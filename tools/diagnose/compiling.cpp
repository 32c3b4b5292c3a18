#include "diagnose/compiling.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/compiler_pace.hpp"
#include "diagnose/host.hpp"
#include "diagnose/wording.hpp"
#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Compilation;
using dump::Compiler;
using dump::Dump;

bool is_done_by(const Dump& dump, const Compilation& compilation, const dump::Thread& thread) {
  return compilation.pid == dump.process.pid && compilation.thread == thread.id && compilation.began_at;
}

// The driver and OpenCL may compile on another thread, or under a lock that this call needs.
bool explains(const Dump& dump, const Compilation& compilation, const Stall& stall) {
  if (stall.cause != Stall::Cause::thread)
    return stall.cause == Stall::Cause::compiler || stall.cause == Stall::Cause::idle;
  if (stall.call == nullptr) return false;
  const bool is_own = compilation.pid == dump.process.pid;
  if (stall.call->action == dump::Action::compile)
    return is_done_by(dump, compilation, *stall.thread) ||
           (is_own && !compilation.began_at && compilation.compiler != Compiler::triton);
  const bool in_opencl = dump::is_opencl_call(*stall.call);
  return is_own &&
         (compilation.compiler == Compiler::ptx_jit || (in_opencl && compilation.compiler == Compiler::opencl));
}

// One that works says more than one that waits for it.
const Compilation* choose(const Dump& dump, const std::vector<Stall>& stalls) {
  std::vector<const Compilation*> fitting;
  for (const Compilation& compilation : dump.compilations) {
    const double age = dump.taken_at - compilation.began_at.value_or(dump.process.active_at);
    const auto is_explained = [&](const Stall& stall) { return explains(dump, compilation, stall); };
    const bool is_settled = age >= least_idle_time || !dump.process.recorded;
    if (stalls.empty() ? is_settled : std::ranges::any_of(stalls, is_explained)) fitting.push_back(&compilation);
  }
  const auto rank = [&](const Compilation* compilation) {
    const Pace pace = pace_of(dump, *compilation);
    return std::tuple(pace.kind == Pace::Kind::delegating, pace.kind == Pace::Kind::blocked, !compilation->began_at,
                      compilation->began_at);
  };
  return fitting.empty() ? nullptr : std::ranges::min(fitting, {}, rank);
}

// A compiler's own worker thread goes by the call that waits for it.
const Stall* stall_for(const Dump& dump, const Compilation& compilation, const std::vector<Stall>& stalls) {
  const Stall* found = nullptr;
  for (const Stall& stall : stalls) {
    if (stall.call == nullptr || !explains(dump, compilation, stall)) continue;
    if (found == nullptr || is_done_by(dump, compilation, *stall.thread)) found = &stall;
  }
  return found;
}

bool is_under_triton(const Dump& dump, const Compilation& compilation) {
  const auto names_triton = [](const std::string& option) { return option.find("triton") != std::string::npos; };
  return dump::find_by(dump.compilations, &Compilation::compiler, Compiler::triton) != nullptr ||
         (compilation.pid == dump.process.pid && !dump.process.command.empty() &&
          names_triton(dump.process.command.front()));
}

// nvcc gives its stages temporary files, and tells some of them the user's own.
std::string input_text(const Compilation& compilation) {
  const auto& options = compilation.options;
  const auto original = std::ranges::find(options, "--orig_src_file_name");
  if (options.end() - original > 1) return " " + dump::file_name(original[1]);
  if (!compilation.input) return "";
  const dump::Source& input = *compilation.input;
  if (!input.kernel.empty()) return " kernel " + dump::short_name(input.kernel);
  if (!input.name.empty()) return " " + dump::file_name(input.name);
  const std::string size = dump::bytes_text(input.bytes);
  return compilation.architectures.empty() ? " " + size + " of code" : " a fat binary of " + size;
}

std::string subject_of(const Dump& dump, const Compilation& compilation, const std::string& culprit) {
  const std::string input = input_text(compilation);
  if (compilation.compiler == Compiler::triton) return "Triton is compiling a kernel.";
  if (compilation.compiler == Compiler::ptx_jit)
    return fmt::format("The driver is compiling{} from PTX, in {}.", input, culprit);
  if (compilation.compiler != Compiler::program) return fmt::format("{} is compiling{}.", culprit, input);
  const std::string child =
      compilation.pid == dump.process.pid ? "" : fmt::format(" (child process {})", compilation.pid);
  return fmt::format("{}{} is compiling{}{}.", culprit, child, input,
                     is_under_triton(dump, compilation) ? " for Triton" : "");
}

// Machine code runs on later minor versions of its own architecture.
bool runs_on(const std::string& architecture, const dump::Gpu& gpu) {
  const std::size_t dot = gpu.compute_capability.find('.');
  if (!architecture.starts_with("sm_") || dot == std::string::npos) return false;
  const auto number = [](const std::string& text) { return std::strtol(text.c_str(), nullptr, 10); };
  const long built = number(architecture.substr(3));
  return built / 10 == number(gpu.compute_capability) && built % 10 <= number(gpu.compute_capability.substr(dot + 1));
}

void explain_jit(const Dump& dump, const Compilation& compilation, dump::Verdict& verdict) {
  const auto unserved = std::ranges::find_if(dump.gpus, [&](const dump::Gpu& gpu) {
    return std::ranges::none_of(compilation.architectures, [&](const std::string& one) { return runs_on(one, gpu); });
  });
  if (dump::setting(dump.settings, "CUDA_FORCE_PTX_JIT") == "1") {
    verdict.summary += " CUDA_FORCE_PTX_JIT makes it do so.";
    verdict.advice = "Unset CUDA_FORCE_PTX_JIT.";
  } else if (!compilation.architectures.empty() && unserved != dump.gpus.end()) {
    std::string wanted = unserved->compute_capability;
    std::erase(wanted, '.');
    verdict.summary += fmt::format(" The code was built for {}, and has no machine code for sm_{}.",
                                   fmt::join(compilation.architectures, ", "), wanted);
    verdict.advice = fmt::format("Build it for this GPU: nvcc -arch=sm_{}", wanted);
  } else if (compilation.input && compilation.architectures.empty()) {
    verdict.summary += " The program gave it PTX, and not machine code.";
  }
  if (!compilation.cache) return;
  const dump::JitCache& cache = *compilation.cache;
  const bool is_full = cache.problem.empty() && cache.bytes >= cache.limit_bytes - cache.limit_bytes / 10;
  verdict.summary += !cache.problem.empty()
                         ? fmt::format(" Every run will repeat this, as the cache does not work: {}.", cache.problem)
                     : is_full ? " The cache is full, so later runs may repeat this: raise CUDA_CACHE_MAXSIZE."
                               : " The cache is usable, so later runs that see it can skip this.";
}

std::string advice_for(const Pace& pace, const Compilation& compilation) {
  if (pace.kind == Pace::Kind::blocked) return "Waiting longer is unlikely to help: see to what it is blocked on.";
  if (pace.kind == Pace::Kind::looping || pace.kind == Pace::Kind::lingering)
    return "Try a lower optimisation level or another release of the compiler, and report it to the vendor.";
  if (compilation.compiler == Compiler::opencl) return "Unroll less, split the kernel, or try -cl-opt-disable.";
  return "If this is too long, unroll and inline less, or split the kernel.";
}

void add_waiters(const Dump& dump, const Compilation& compilation, const std::vector<Stall>& stalls, double since,
                 dump::Verdict& verdict) {
  for (const Stall& stall : stalls) {
    if (stall.call != nullptr && explains(dump, compilation, stall))
      verdict.waiters.push_back({stall.thread->id, waiting_call(dump, stall), false, stall.call->began_at});
  }
  for (const Compilation& own : dump.compilations) {
    if (own.pid == dump.process.pid && own.compiler == Compiler::triton)
      verdict.waiters.push_back({own.thread, own.name, false, own.began_at.value_or(since)});
  }
}

}  // namespace

bool is_compiling(const Dump& dump, const Stall& stall) {
  const auto is_its_own = [&](const Compilation& compilation) { return is_done_by(dump, compilation, *stall.thread); };
  return stall.cause == Stall::Cause::compiler ||
         (stall.call != nullptr && std::ranges::any_of(dump.compilations, is_its_own));
}

std::optional<dump::Verdict> compiling(const Dump& dump, const std::vector<Stall>& stalls) {
  const Compilation* compilation = choose(dump, stalls);
  if (compilation == nullptr) return std::nullopt;
  const Stall* stall = stall_for(dump, *compilation, stalls);
  const std::string culprit = stall != nullptr ? stall->call->name : compilation->name;
  const double unwatched_since = dump.process.recorded ? dump.process.active_at : dump.taken_at;
  const double since = stall != nullptr ? stall->call->began_at : compilation->began_at.value_or(unwatched_since);
  const Pace pace = pace_of(dump, *compilation);
  const bool is_stuck = pace.kind == Pace::Kind::blocked || pace.kind == Pace::Kind::looping;
  dump::Verdict verdict{dump::Kind::compiling, is_stuck ? dump::State::stuck : dump::State::slow, culprit,
                        subject_of(dump, *compilation, culprit), dump.taken_at - since};
  verdict.advice = advice_for(pace, *compilation);
  if (compilation->compiler == Compiler::ptx_jit) explain_jit(dump, *compilation, verdict);
  if (!pace.text.empty()) verdict.summary += " " + pace.text;
  verdict.compilation = compilation - dump.compilations.data();
  add_waiters(dump, *compilation, stalls, since, verdict);
  return verdict;
}

}  // namespace cuhang::diagnose
