#include "doctor/program.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <set>
#include <span>

#include "doctor/cuda.hpp"
#include "dump/error.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"
#include "render/page.hpp"

namespace cuhang::doctor {
namespace {

namespace native = collect::native;
using collect::FatBinary;
using collect::GpuCode;

bool suits(const GpuCode& code, unsigned gpu) {
  if (code.suffix == "a") return code.architecture == gpu;
  const bool crosses_families = code.is_ptx && code.suffix.empty();
  return code.architecture <= gpu && (crosses_families || code.architecture / 10 == gpu / 10);
}

// PTX 9.0 came with CUDA 13.0. Its minor version never runs ahead of CUDA's.
bool is_too_new(const GpuCode& code, int driver_version) {
  return static_cast<int>((code.ptx_major + 4) * 1000 + code.ptx_minor * 10) > driver_version;
}

struct Needed {
  std::string name;
  std::string path;  // Empty if the loader cannot find it.
};

// ldd's lines read "NAME => PATH (ADDRESS)" or "NAME => not found".
std::vector<Needed> libraries_of(const std::string& program) {
  const std::string command =
      "LC_ALL=C ldd " + render::quoted(std::filesystem::absolute(program).string()) + " 2>/dev/null";
  const std::unique_ptr<FILE, int (*)(FILE*)> listing(popen(command.c_str(), "re"), pclose);  // NOLINT(cert-env33-c)
  std::vector<Needed> libraries;
  for (std::array<char, 8192> buffer; listing && std::fgets(buffer.data(), buffer.size(), listing.get()) != nullptr;) {
    const std::string line(native::trim(buffer.data()));
    const std::size_t arrow = line.find(" => ");
    if (arrow == std::string::npos) continue;
    const std::string path = line.substr(arrow + 4, line.rfind(" (0x") - arrow - 4);
    libraries.push_back({line.substr(0, arrow), path == "not found" ? "" : path});
  }
  return libraries;
}

Check check_fit(const std::string& holding, const std::vector<FatBinary>& binaries, const Target& target) {
  std::vector<Fit> fits(binaries.size());
  std::ranges::transform(binaries, fits.begin(), [&](const FatBinary& binary) { return fit_of(binary, target); });
  const Fit worst = std::ranges::max(fits);
  const std::string gpu = fmt::format("sm_{}", target.architecture);
  const bool is_forced = !target.ptx_forced_by.empty();
  const std::string rebuild =
      is_forced ? fmt::format("Unset {}, which makes the driver ignore machine code.", target.ptx_forced_by)
                : fmt::format("Build with nvcc -arch={}.", gpu);
  if (worst == Fit::machine_code) return {"program", Outcome::ok, fmt::format("{}, which fits {}", holding, gpu)};
  if (worst == Fit::ptx) {
    return {"program", Outcome::note,
            fmt::format("{}. For {} the driver must first compile its PTX, which can take minutes", holding, gpu),
            rebuild};
  }
  const std::string why = worst == Fit::ptx_forbidden ? ", since " + target.ptx_forbidden_by + " is set"
                          : worst == Fit::ptx_too_new ? ", since its PTX is newer than the driver, which knows CUDA " +
                                                            dump::cuda_version_text(target.driver_version)
                          : is_forced ? ", since " + target.ptx_forced_by + " is set and there is no PTX for it"
                                      : "";
  const auto unfit = std::ranges::count_if(fits, [](Fit fit) { return fit > Fit::ptx; });
  if (std::cmp_equal(unfit, fits.size()))
    return {"program", Outcome::failed, fmt::format("{}. None of that runs on {}{}", holding, gpu, why), rebuild};
  return {"program", Outcome::note,
          fmt::format("{}. The kernels of {} of its {} source files do not run on {}{}", holding, unfit, fits.size(),
                      gpu, why),
          "Unless those are meant for other GPUs: " + rebuild};
}

// The first overrides the second. Empty if neither is on.
std::string switch_that_is_on(const char* first, const char* second) {
  const char* name = std::getenv(first) != nullptr ? first : second;
  const char* value = std::getenv(name);
  return value != nullptr && std::string_view(value) == "1" ? name : "";
}

void add_code_checks(std::vector<Check>& checks, const std::string& path, const std::vector<FatBinary>& binaries,
                     const Progress& driver, bool knows_runtime) {
  if (binaries.empty()) return;
  const std::string holding =
      fmt::format("{} holds code for {}", dump::file_name(path), fmt::join(collect::architectures_of(binaries), ", "));
  std::set<unsigned> architectures;
  for (const record::Gpu& gpu : std::span(driver.gpus).first(driver.gpu_count)) {
    if (gpu.major != 0) architectures.insert(gpu.major * 10 + gpu.minor);
  }
  if (architectures.empty())
    checks.push_back({"program", Outcome::skipped, holding + ", and there is no GPU to hold that against"});
  const std::string forbidder = switch_that_is_on("CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT");
  const std::string forcer = switch_that_is_on("CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT");
  for (const unsigned architecture : architectures) {
    Check& check =
        checks.emplace_back(check_fit(holding, binaries, {architecture, driver.driver_version, forbidder, forcer}));
    if (check.outcome == Outcome::ok && !knows_runtime)
      check.text += ". The version of its CUDA runtime was not checked";
  }
}

// Zero unless it is the runtime.
unsigned runtime_version(const Needed& library) {
  constexpr std::string_view runtime = "libcudart.so.";
  return library.name.starts_with(runtime) ? std::strtoul(&library.name[runtime.size()], nullptr, 10) : 0;
}

// A runtime needs a driver of its own major version, or a later one.
void add_runtime_check(std::vector<Check>& checks, unsigned major, int driver_version) {
  if (driver_version == 0 || std::cmp_less_equal(major, driver_version / 1000)) return;
  checks.push_back({"program", Outcome::failed,
                    fmt::format("it uses CUDA {}, and the driver supports CUDA up to {}", major,
                                dump::cuda_version_text(driver_version)),
                    "Upgrade the driver, or build with an older toolkit."});
}

bool is_executable(const std::string& path) {
  const auto file = native::ElfFile::open(path);
  GElf_Phdr segment;
  for (int i = 0; file && gelf_getphdr(file->handle(), i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_INTERP) return true;
  }
  return false;
}

// A shared library may count on its host, as an extension of PyTorch's does.
void add_missing_libraries(std::vector<Check>& checks, const std::string& path, const std::vector<Needed>& libraries) {
  std::set<std::string> missing;
  for (const Needed& library : libraries) {
    if (library.path.empty() && library.name != "libcuda.so.1") missing.insert(library.name);
  }
  if (missing.empty()) return;
  const std::string text = fmt::format("the loader cannot find {}", fmt::join(missing, ", "));
  const std::string fix = missing.size() == 1 ? "its folder to LD_LIBRARY_PATH." : "their folders to LD_LIBRARY_PATH.";
  checks.push_back(is_executable(path) ? Check{"program", Outcome::failed, text, "Add " + fix}
                                       : Check{"program", Outcome::note,
                                               text + ". That is no fault if the program that loads this library "
                                                      "brings what it needs, as import torch does",
                                               "Otherwise add " + fix});
}

}  // namespace

Fit fit_of(const FatBinary& binary, const Target& target) {
  Fit best = Fit::none;
  for (const GpuCode& code : binary) {
    if (!suits(code, target.architecture) || (!code.is_ptx && !target.ptx_forced_by.empty())) continue;
    if (!code.is_ptx) return Fit::machine_code;
    const bool too_new = is_too_new(code, target.driver_version);
    best = std::min(best, too_new ? Fit::ptx_too_new : target.ptx_forbidden_by.empty() ? Fit::ptx : Fit::ptx_forbidden);
  }
  return best;
}

std::string find_program(const std::string& name, const std::string& search_path) {
  std::string path = name;
  for (const std::string_view folder : native::split(search_path, ':')) {
    if (name.find('/') == std::string::npos && access(path.c_str(), F_OK) != 0)
      path = fmt::format("{}/{}", folder, name);
  }
  if (access(path.c_str(), R_OK) != 0) fail_with_errno(name);
  if (!native::ElfFile::open(path))
    throw Error(name + " is not a compiled program or library. For a script, name the library that holds its kernels");
  return path;
}

std::vector<Check> check_program(const std::string& path, const Progress& driver) {
  std::vector<Check> checks;
  const std::vector<Needed> libraries = libraries_of(path);
  std::vector<std::string> paths = {path};
  unsigned shared_runtime = 0;
  for (const Needed& library : libraries) {
    shared_runtime = std::max(shared_runtime, runtime_version(library));
    // NVIDIA's libraries choose among their own kernels.
    if (!library.name.starts_with("libcuda") && !dump::is_vendor_library(library.name)) paths.push_back(library.path);
  }
  // A static runtime is at least as new as the code that is linked with it.
  unsigned newest_runtime = shared_runtime;
  for (const std::string& each : paths) {
    const auto file = native::ElfFile::open(each);
    if (!file) continue;
    const unsigned toolkit = collect::toolkit_of(*file);
    newest_runtime = std::max(newest_runtime, toolkit);
    add_code_checks(checks, each, collect::fat_binaries_in(*file), driver, toolkit != 0 || shared_runtime != 0);
  }
  if (checks.empty()) {
    checks.push_back({"program", Outcome::note,
                      fmt::format("no GPU code in {} or the libraries that it is linked with", dump::file_name(path)),
                      "If it loads its kernels later, as Python does, name the library that holds them."});
  }
  add_missing_libraries(checks, path, libraries);
  add_runtime_check(checks, newest_runtime, driver.driver_version);
  return checks;
}

}  // namespace cuhang::doctor
