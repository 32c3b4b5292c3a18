#include "redact/code.hpp"

#include "dump/names.hpp"
#include "dump/owners.hpp"
#include "record/compilers.hpp"
#include "redact/shapes.hpp"
#include "redact/standard_library.hpp"

namespace cuhang::redact {
namespace {

using dump::Frame;
using dump::Owner;

constexpr const char* installed = "/site-packages/";

// Being installed does not make a package public.
const std::string public_packages =
    "torch|triton|jax|jaxlib|jax_plugins|tensorflow|numpy|cupy|cupy_backends|numba|cuda|nvidia|pycuda|pyopencl|mpi4py|"
    "transformers|accelerate|deepspeed|vllm|sglang|flash_attn|lightning|pytorch_lightning|ray|pytest|_pytest|pluggy";

// A wheel adds a hash to the name of a library that it bundles.
const std::string public_libraries =
    "lib(cuda|cudart|cudadebugger|cublas(Lt)?|cudnn(_(adv|cnn|graph|heuristic|ops)(_infer|_train)?)?|"
    "cudnn_engines_(precompiled|runtime_compiled)|cufft|curand|cusolver|cusparse(Lt)?|cupti|cutensor|nccl|"
    "nvrtc(-builtins)?(\\.alt)?|nvJitLink|nvfatbin|nvvm|nvinfer|nvshmem_host|"
    "nvidia-(ml|nvvm(70)?|opencl|compiler(-next)?|ptxjitcompiler|fatbinaryloader|gpucomp|tileiras)|"
    "nvrm_(gpu|mem|sync)|nvos|OpenCL|pocl(-devices-[a-z]+)?|igc|igdfcl|igdrcl|intelocl|opencl-clang2?|amd_comgr|"
    "amdocl64|hsa-runtime64|(LLVM|clang|clang-cpp)(-[.0-9]+)?|cuhang|torch(_cpu|_cuda|_python)?|c10(_cuda)?|triton|"
    "mpi|open-pal|stdc\\+\\+|gcc_s|gomp|omp|ffi|python3(\\.[0-9]+t?)?)(-[0-9a-f]{8})?\\.so[.0-9]*";

// Names so short count only with glibc's own versions.
const std::string glibc =
    "lib([cm]\\.so\\.6|dl\\.so\\.2|rt\\.so\\.1|pthread\\.so\\.0)|(lib(c|m|dl|rt|pthread)|ld)-2\\.[0-9]+\\.so|"
    "ld-linux-(x86-64|aarch64)\\.so\\.[12]";

// Where the path begins to be public: "/site-packages/torch/cuda/__init__.py" or "/lib/python3.12/threading.py".
std::string public_python_path(const std::string& path) {
  static const Shape in_package(".*/[sd]i[st][te]-packages/((" + public_packages + ")/.*)");
  static const Shape in_standard_library(std::string(".*(/lib(64)?/python3\\.[0-9]+t?/((") + standard_packages +
                                         ")/[a-z0-9_/]+\\.py|(lib-dynload/)?(" + standard_modules +
                                         ")\\.(py|cpython-3[0-9]+[dt]*-(x86_64|aarch64)-linux-gnu\\.so)))");
  static const Shape frozen("<frozen [a-z_.]+>");
  if (const std::string rest = in_package.group_in(path); !rest.empty()) return installed + rest;
  if (path.find("-packages/") != std::string::npos) return "";
  return frozen.fits(path) ? path : in_standard_library.group_in(path);
}

// Empty unless the module is public.
std::string public_module_path(const std::string& path) {
  static const Shape well_known(public_libraries + "|" + glibc + "|\\[vdso\\]|python(3(\\.[0-9]+t?)?)?");
  const std::string in_python = public_python_path(path);
  const std::string name = dump::file_name(path);
  return !in_python.empty() ? in_python : well_known.fits(name) || record::is_cuda_compiler(name) ? name : "";
}

// What each frame counts as. In a static runtime that depends on the stack around it.
std::vector<Owner> owners_of_frames(const dump::Code& code) {
  std::vector<Owner> found(code.frames.size(), Owner::user);
  for (const dump::Stack& stack : code.stacks) {
    const std::vector<Owner> owners = dump::owners(code, stack);
    for (std::size_t i = 0; i < stack.size(); ++i) {
      if (owners[i] != Owner::user) found[stack[i]] = owners[i];
    }
  }
  return found;
}

std::string file_alias(const std::string& path, Aliases& aliases) {
  static const Shape with_ending(".*(\\.(py|c|cc|cpp|cxx|cu|cuh|h|hpp|cl|f90|rs))");
  return aliases.of("file", path) + with_ending.group_in(path);
}

void redact_python_frame(Frame& frame, Owner owner, Aliases& aliases) {
  if (std::string path = public_python_path(frame.file); !path.empty()) {
    frame.file = std::move(path);
    return;
  }
  frame.file = (owner == Owner::framework ? installed : "") + file_alias(frame.file, aliases);
  if (frame.symbol != "<module>" && frame.symbol != "<lambda>")
    frame.symbol = aliases.of_function("function", frame.symbol);
}

// A template's arguments are the user's types.
std::string without_templates(std::string_view name) {
  std::string plain;
  int depth = 0;
  for (const char c : name) {
    if (c == '<') ++depth;
    if (depth == 0) plain += c;
    if (c == '>' && depth > 0) --depth;
  }
  return plain;
}

// The user's module also holds a static runtime, nvcc's stubs and the templates of libraries.
std::string private_symbol(const Frame& frame, Owner owner, Aliases& aliases) {
  static const Shape standard(
      "main|_start|libcudart_static_[0-9a-f]+|__cudart[0-9]+|execute_native_thread_routine|"
      "__gthread_[a-z_]+|(std|__gnu_cxx)::[A-Za-z0-9_:~]+");
  static const Shape library_scope("((std|__gnu_cxx|thrust|cub|pybind11)::).*");
  std::string name = without_templates(dump::function_name(frame.symbol));
  if (name.empty() || standard.fits(name) || (owner == Owner::cuda && is_api_name(name))) return name;
  const std::string alias = aliases.of_function("function", frame.symbol);
  if (owner != Owner::cuda) return library_scope.group_in(name) + alias;
  return (frame.symbol.find("__device_stub_") != std::string::npos ? "__device_stub_" : "__cudart_") + alias;
}

void redact_private_frame(Frame& frame, Owner owner, Aliases& aliases) {
  frame.symbol = private_symbol(frame, owner, aliases);
  frame.file = (owner == Owner::cuda && !frame.file.empty() ? "/include/crt/" : "") + file_alias(frame.file, aliases);
  frame.offset = 0;
}

}  // namespace

// An alias keeps that much of the path by which the rules know a kind of library, such as a plug-in of NCCL's.
std::string redact_module_path(const std::string& path, Aliases& aliases) {
  static const Shape stem(
      "(libcuda\\.so|libcudart|libcuhang|libcublas|libcudnn|libnccl|libnvidia-|libnvinfer|libmpi|"
      "libpocl|libtorch|libc10|__triton_launcher).*");
  static const Shape of_framework(".*/([sd]i[st][te]-packages/|lib(64)?/python3|\\.triton/|torchinductor_).*");
  if (std::string known = public_module_path(path); !known.empty() || path.empty()) return known;
  const std::string kind = stem.group_in(dump::file_name(path));
  return (of_framework.fits(path) ? installed : "") + (kind.empty() ? "" : kind + "_") + aliases.of("module", path);
}

void redact_code(dump::Code& code, Aliases& aliases) {
  const std::vector<Owner> owners = owners_of_frames(code);
  std::vector<bool> is_public;
  for (dump::Module& module : code.modules) {
    is_public.push_back(!public_module_path(module.path).empty());
    module.path = redact_module_path(module.path, aliases);
    if (!is_public.back()) module.build_id.clear();
  }
  for (std::size_t i = 0; i < code.frames.size(); ++i) {
    Frame& frame = code.frames[i];
    if (frame.language == dump::Language::python) {
      redact_python_frame(frame, owners[i], aliases);
    } else if (frame.module && is_public[*frame.module]) {
      frame.file = dump::file_name(frame.file);
    } else {
      redact_private_frame(frame, owners[i], aliases);
    }
  }
}

}  // namespace cuhang::redact
