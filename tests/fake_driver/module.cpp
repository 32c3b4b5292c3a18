// Modules and libraries. Unloading one frees its kernels' names and lets their handles be used again.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "context.hpp"
#include "driver.hpp"
#include "kernel.hpp"
#include "locks.hpp"
#include "pool.hpp"

struct CUmod_st {
  std::vector<CUfunction> functions;
};

struct CUlib_st {
  std::vector<CUfunction> kernels;
  std::map<cuhang::fake::Context*, std::vector<CUfunction>> functions;  // Where it has been loaded.
};

namespace cuhang::fake {
namespace {

// A FIFO in place of this file makes a load block, as a dead network mount does with the real driver.
void open_compile_cache() {
  const char* folder = std::getenv("CUDA_CACHE_PATH");
  if (folder == nullptr) return;
  const int index = open((std::string(folder) + "/index").c_str(), O_RDONLY | O_CLOEXEC);
  if (index >= 0) close(index);
}

std::vector<CUfunction> load(const void* image, Context* context) {
  std::vector<CUfunction> functions;
  for (Kernel& kernel : parse_image(image)) {
    functions.push_back(Pool<CUfunc_st>::take({std::move(kernel), true, context}));
  }
  return functions;
}

void unload(const std::vector<CUfunction>& functions) {
  for (CUfunction function : functions) {
    function->kernel.name.assign(function->kernel.name.size(), '?');
    Pool<CUfunc_st>::give_back(function);
  }
}

CUfunction find(const std::vector<CUfunction>& functions, const char* name) {
  for (CUfunction function : functions) {
    if (function->kernel.name != name) continue;
    require(function->kernel.behaviour != Behaviour::alien, CUDA_ERROR_NO_BINARY_FOR_GPU);
    return function;
  }
  throw Failure{CUDA_ERROR_NOT_FOUND};
}

const Kernel& kernel_of(CUfunction function, bool library_kernel = false) {
  require(function != nullptr && function->loaded && (function->context == nullptr) == library_kernel,
          CUDA_ERROR_INVALID_HANDLE);
  return function->kernel;
}

const Kernel& kernel_of(CUkernel kernel) { return kernel_of(reinterpret_cast<CUfunction>(kernel), true); }

const std::vector<CUfunction>& load_into(Context& context, CUlib_st& library) {
  if (!library.functions.contains(&context)) wait_exclusively(context);
  std::vector<CUfunction>& functions = library.functions[&context];
  if (!functions.empty()) return functions;
  for (CUfunction kernel : library.kernels)
    functions.push_back(Pool<CUfunc_st>::take({kernel->kernel, true, &context}));
  return functions;
}

void describe_parameter(const Kernel& kernel, size_t index, size_t* offset, size_t* size) {
  require(index < kernel.parameter_sizes.size(), CUDA_ERROR_INVALID_VALUE);
  *offset = 0;
  for (size_t i = 0; i < index; ++i) *offset += (kernel.parameter_sizes[i] + 7) / 8 * 8;
  if (size != nullptr) *size = kernel.parameter_sizes[index];
}

int attribute_of(const Kernel& kernel, CUfunction_attribute attribute) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kernel.most_threads();
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return kernel.registers();
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return kernel.dynamic_shared_limit;
    default: return 0;
  }
}

int blocks_per_multiprocessor(const Kernel& kernel, int threads, size_t shared_bytes) {
  constexpr int most_blocks = 32;
  require(threads > 0, CUDA_ERROR_INVALID_VALUE);
  return std::min({most_blocks, threads_per_multiprocessor / threads,
                   registers_per_multiprocessor / kernel.registers() / threads,
                   static_cast<int>(most_shared_bytes / std::max<size_t>(shared_bytes, 1))});
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  open_compile_cache();
  return serve([&] {
    wait_exclusively(current_context());
    *module = Pool<CUmod_st>::take({load(image, &current_context())});
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return serve([&] { *function = find(module->functions, name); });
}

CUresult cuModuleUnload(CUmodule module) {
  return serve([&] {
    wait_for(unfinished_in(*module->functions.front()->context));
    unload(module->functions);
    Pool<CUmod_st>::give_back(module);
  });
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* /*jit_options*/, void** /*jit_values*/,
                           unsigned /*jit_count*/, CUlibraryOption* /*options*/, void** /*values*/,
                           unsigned /*count*/) {
  open_compile_cache();
  return serve([&] {
    *library = Pool<CUlib_st>::take({load(image, nullptr)});
    for (CUfunction kernel : (*library)->kernels) kernel->library = *library;
  });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return serve([&] { *kernel = reinterpret_cast<CUkernel>(find(library->kernels, name)); });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  return serve([&] {
    const char* name = kernel_of(kernel).name.c_str();
    *function = find(load_into(current_context(), *reinterpret_cast<CUfunction>(kernel)->library), name);
  });
}

CUresult cuLibraryUnload(CUlibrary library) {
  return serve([&] {
    wait_exclusively(current_context());
    for (const auto& loaded : library->functions) unload(loaded.second);
    unload(library->kernels);
    Pool<CUlib_st>::give_back(library);
  });
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  return serve([&] { *name = kernel_of(function).name.c_str(); });
}

CUresult cuKernelGetName(const char** name, CUkernel kernel) {
  return serve([&] { *name = kernel_of(kernel).name.c_str(); });
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
  return serve([&] { describe_parameter(kernel_of(function), index, offset, size); });
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* size) {
  return serve([&] { describe_parameter(kernel_of(kernel), index, offset, size); });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return serve([&] {
    *value = attribute_of(kernel_of(function), attribute);
    function->on_gpu = true;
  });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
  return serve([&] {
    require_device(device);
    *value = attribute_of(kernel_of(kernel), attribute);
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return serve([&] {
    require(function != nullptr && function->loaded, CUDA_ERROR_INVALID_HANDLE);
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= most_shared_bytes,
            CUDA_ERROR_INVALID_VALUE);
    function->kernel.dynamic_shared_limit = value;
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
  return serve([&] {
    require(function != nullptr && function->loaded, CUDA_ERROR_INVALID_HANDLE);
    *blocks = blocks_per_multiprocessor(function->kernel, threads, shared_bytes);
  });
}

}  // extern "C"
}  // namespace cuhang::fake
