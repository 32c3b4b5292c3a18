#include "dump/owners.hpp"

#include <algorithm>
#include <cctype>

#include "dump/names.hpp"

namespace cuhang::dump {
namespace {

using Words = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Words starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool contains_any(std::string_view text, Words parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool is_installed_python(std::string_view path) {
  return contains_any(path, {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"});
}

// The name of a runtime function as a program's source spells it, or nothing.
std::string runtime_name(const Frame& frame) {
  if (frame.language != Language::native || !contains_any(frame.symbol, {"cuda"})) return "";
  std::string name = bare_name(frame.symbol);
  if (name == "__cudaGetKernel") return "cudaLaunchKernel";  // The first half of <<<>>>.
  if (name.starts_with("__")) name.erase(0, 2);
  if (name.size() < 5 || !name.starts_with("cuda") || std::isupper(static_cast<unsigned char>(name[4])) == 0) return "";
  return name.substr(0, name.find('_'));
}

// The runtime's own functions have C linkage. A user's cudaCheck() has parameters in its symbol, or a source file.
bool is_runtime_entry(const Code& code, const Frame& frame) {
  const bool linked = frame.file.empty() && !contains_any(frame.symbol, {"("});
  return (linked || module_name(code, frame).starts_with("libcudart")) && !runtime_name(frame).empty();
}

// The innermost stretch of a stack can lie in a static runtime. Returns where that ends.
std::size_t end_of_runtime(const Code& code, const Stack& stack) {
  for (std::size_t i = 0; i < stack.size() && code.frames[stack[i]].language == Language::native; ++i) {
    if (is_runtime_entry(code, code.frames[stack[i]])) return i + 1;
  }
  return 0;
}

bool is_launch_stub(const Frame& frame) { return contains_any(frame.symbol, {"__device_stub_"}); }

// nvcc makes a host function of the kernel's own name, which calls the stub. The stub's name holds the kernel's:
// mangled, or for a template as it is.
bool stands_for_kernel(const Frame& frame, const Frame& callee) {
  if (!is_launch_stub(callee)) return false;
  const std::string name = bare_name(frame.symbol);
  const std::string stub = bare_name(callee.symbol);
  return contains_any(stub, {std::to_string(name.size()) + name}) || stub.ends_with("__device_stub_" + name);
}

Owner owner_of(const Code& code, const Frame& frame) {
  if (frame.language == Language::python) {
    const bool library = is_installed_python(frame.file) || starts_with_any(frame.file, {"<frozen "}) ||
                         contains_any(frame.file, {"/torchinductor_"});
    return library ? Owner::framework : Owner::user;
  }
  const std::string module = module_name(code, frame);
  if (module.starts_with("libcuhang")) return Owner::cuhang;
  if (starts_with_any(module, {"libcuda.so", "libcudart", "libcudadebugger", "libnvidia-", "libOpenCL", "libpocl",
                               "libLLVM", "libclang"}) ||
      is_vendor_library(module) || is_launch_stub(frame) ||
      starts_with_any(frame.symbol, {"libcudart_static_", "__cudart"}) ||
      contains_any(frame.file, {"/include/crt/", "/cuda_runtime.h", ".cudafe1.stub.c"})) {
    return Owner::cuda;
  }
  if (module.empty() || module == "python" || frame.symbol == "_start" ||
      starts_with_any(module, {"libc.so", "libc-", "ld-", "libpthread", "libdl.", "libstdc++", "libgcc_s", "libgomp",
                               "libomp", "libffi", "libpython", "python3", "[vdso]"}) ||
      starts_with_any(function_name(frame.symbol),
                      {"std::", "__gnu_cxx::", "__gthread_", "execute_native_thread_routine"})) {
    return Owner::system;
  }
  const std::string& path = code.modules[*frame.module].path;
  const bool library = is_installed_python(path) || contains_any(path, {"/.triton/", "/torchinductor_"}) ||
                       starts_with_any(module, {"libtorch", "libc10", "__triton_launcher", "libmpi", "libopen-",
                                                "libpmix", "mca_", "libucp.", "libuct", "libucs.", "libfabric"}) ||
                       starts_with_any(function_name(frame.symbol), {"thrust::", "cub::", "pybind11::"});
  return library ? Owner::framework : Owner::user;
}

}  // namespace

bool is_vendor_library(const std::string& name) {
  return starts_with_any(name, {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse",
                                "libcupti", "libcutensor", "libnccl", "libnvrtc", "libnvJitLink", "libnvinfer"});
}

std::string module_name(const Code& code, const Frame& frame) {
  return frame.module ? file_name(code.modules[*frame.module].path) : "";
}

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::vector<Owner> owners(const Code& code, const Stack& stack) {
  const std::size_t runtime_end = end_of_runtime(code, stack);
  std::vector<Owner> result;
  for (std::size_t i = 0; i < stack.size(); ++i) {
    const Frame& frame = code.frames[stack[i]];
    Owner owner = owner_of(code, frame);
    const bool is_kernel = i > 0 && stands_for_kernel(frame, code.frames[stack[i - 1]]);
    const bool in_runtime = i < runtime_end && frame.file.empty();
    if ((owner == Owner::user || owner == Owner::framework) && (in_runtime || is_kernel)) owner = Owner::cuda;
    result.push_back(owner);
  }
  return result;
}

Place user_place(const Code& code, std::optional<std::size_t> stack) {
  Place place;
  if (!stack) return place;
  const Stack& frames = code.stacks[*stack];
  const std::vector<Owner> owned = owners(code, frames);
  const Frame* any_python = nullptr;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const Frame& frame = code.frames[frames[i]];
    if (frame.language == Language::python && any_python == nullptr) any_python = &frame;
    if (owned[i] != Owner::user || (frame.symbol.empty() && frame.file.empty())) continue;
    (frame.language == Language::python ? place.python : place.native).push_back(&frame);
  }
  if (place.python.empty() && any_python != nullptr) place.python = {any_python};
  return place;
}

std::string user_call(const Code& code, std::optional<std::size_t> stack, const std::string& intercepted) {
  if (!stack || intercepted.starts_with("cuda")) return intercepted;
  const Stack& frames = code.stacks[*stack];
  const std::size_t end = end_of_runtime(code, frames);
  return end == 0 ? intercepted : runtime_name(code.frames[frames[end - 1]]);
}

}  // namespace cuhang::dump
