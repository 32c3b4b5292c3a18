#include "doctor/cuda.hpp"

#include <fmt/format.h>

#include <cstring>
#include <filesystem>

#include "collect/native/files.hpp"
#include "collect/reading.hpp"
#include "dump/quantities.hpp"
#include "record/errors.hpp"
#include "record/start_advice.hpp"
#include "render/machine.hpp"

namespace cuhang::doctor {
namespace {

using collect::text_in;

constexpr const char* reset_advice =
    "Reset the GPU (sudo nvidia-smi -r) or reboot. If it happens again, run sudo nvidia-bug-report.sh while it lasts, "
    "and send that and these lines to the vendor.";

std::string sentence(std::string text) {
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text + ".";
}

std::string call_of(const Progress& progress) {
  const std::string call = text_in(progress.call);
  return call.substr(0, call.find("_v2"));
}

// Its lines read "[11:23:19.202][140719031204736][CUDA][E] TEXT". One of them only repeats the result.
std::string driver_words(const std::string& log) {
  std::string words;
  for (std::string_view line : collect::native::split(log, '\n')) {
    if (const std::size_t end = line.find("] "); end != std::string_view::npos) line.remove_prefix(end + 2);
    if (!line.empty() && !line.starts_with("Returning ")) words += fmt::format(" The driver says: {}", line);
  }
  return words;
}

std::string failure_text(const Progress& progress) {
  if (progress.result == 0) return text_in(progress.complaint);
  const std::string name = text_in(progress.result_name);
  return fmt::format("{} returned {}{}.{}", call_of(progress), progress.result, name.empty() ? "" : " (" + name + ")",
                     driver_words(text_in(progress.complaint)));
}

std::string failure_advice(const Progress& progress) {
  const int result = progress.result;
  if (progress.step == Step::library && result == 0)
    return "Install NVIDIA's driver. A container gets it from docker run --gpus all, or --runtime nvidia on a Jetson.";
  if (result == 3) return "See what nvidia-smi and dmesg say.";
  if (progress.step <= Step::init || result == 802 || result == 999) return sentence(record::start_advice(result));
  if (result == 2) return "The GPU's memory is full. nvidia-smi shows who holds it.";
  if (result == 46)
    return "The GPU is busy or barred. See its compute mode and its users: nvidia-smi -q -d COMPUTE,PIDS";
  if (result == 214) return "The GPU's memory has failed. See nvidia-smi -q -d ECC,ROW_REMAPPER, then reset the GPU.";
  if (record::is_unfit_code(result))
    return "The driver cannot compile PTX. Install libnvidia-ptxjitcompiler and libnvidia-nvvm of its own version.";
  return reset_advice;
}

std::string hang_advice(const Trial& trial) {
  const std::string file = trial.sleeper ? trial.sleeper->file : "";
  if (file.starts_with('/') && !file.starts_with("/dev/"))
    return "Check that file's file system. CUDA_CACHE_PATH moves the driver's cache to another.";
  return std::string("If the machine is only slow, raise --timeout. Otherwise: ") + reset_advice;
}

// For the step at which the trial ended.
Check trouble(const std::string& name, const Trial& trial) {
  const Progress& progress = trial.progress;
  if (trial.ending == Ending::hung) {
    const std::string how = trial.sleeper ? ": " + render::sleep_text(*trial.sleeper) : "";
    return {name, Outcome::hung, fmt::format("{} did not return{}", call_of(progress), how), hang_advice(trial)};
  }
  if (trial.ending == Ending::crashed) {
    return {name, Outcome::failed,
            fmt::format("{} died of signal {} ({})", call_of(progress), trial.signal, strsignal(trial.signal)),
            "Reinstall the driver, and check that LD_LIBRARY_PATH and LD_PRELOAD bring in no part of another."};
  }
  return {name, Outcome::failed, failure_text(progress), failure_advice(progress)};
}

}  // namespace

std::string library_file(const Progress& progress) {
  std::error_code absent;
  const std::string file = std::filesystem::canonical(text_in(progress.library), absent);
  return absent ? text_in(progress.library) : file;
}

Check check_library(const Trial& trial) {
  constexpr int oldest_supported = 11080;
  const Progress& progress = trial.progress;
  if (progress.step == Step::library) return trouble("library", trial);
  const std::string text =
      fmt::format("{}, for CUDA {}", library_file(progress), dump::cuda_version_text(progress.driver_version));
  if (progress.driver_version >= oldest_supported) return {"library", Outcome::ok, text};
  return {"library", Outcome::note, text, "cuhang is made for the drivers of CUDA 11.8 and later."};
}

Check check_init(const Trial& trial) {
  const Progress& progress = trial.progress;
  if (progress.step == Step::library) return {"init", Outcome::skipped, "as is all else that needs the library"};
  if (progress.step == Step::init) return trouble("init", trial);
  if (progress.gpu_count == 0)
    return {"init", Outcome::failed, "CUDA sees no GPU", sentence(record::start_advice(100))};
  return {"init", Outcome::ok,
          fmt::format("CUDA sees {} GPU{}", progress.gpu_count, progress.gpu_count == 1 ? "" : "s")};
}

std::vector<Check> check_gpu(const Trial& trial, int gpu) {
  const record::Gpu& facts = trial.progress.gpus.at(gpu);
  const std::array<std::tuple<Step, const char*, std::string>, 4> steps = {{
      {Step::context, "context",
       fmt::format("{}, sm_{}{}, {}", text_in(facts.name), facts.major, facts.minor,
                   dump::bytes_text(facts.total_bytes))},
      {Step::allocation, "allocation", "1 MiB"},
      {Step::copy, "copy", "there and back, unchanged"},
      {Step::kernel, "kernel", "compiled from PTX, ran and gave the right result"},
  }};
  std::vector<Check> checks;
  for (const auto& [step, what, text] : steps) {
    const std::string name = fmt::format("GPU {} {}", gpu, what);
    const bool passed = trial.progress.step > step;
    checks.push_back(passed ? Check{name, Outcome::ok, text} : trouble(name, trial));
    if (!passed) break;
  }
  return checks;
}

}  // namespace cuhang::doctor
