// What every CUDA program does first, through the driver alone.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "doctor/trial.hpp"
#include "hooks/cuda_abi.hpp"

namespace cuhang::doctor {
namespace {

// The driver compiles it for whatever GPU there is.
constexpr const char* kernel_source = R"(
.version 6.0
.target sm_50
.address_size 64
.visible .entry cuhang_add(.param .u64 word, .param .u32 value)
{
  .reg .u64 %address;
  .reg .u32 %old, %value;
  ld.param.u64 %address, [word];
  ld.param.u32 %value, [value];
  ld.u32 %old, [%address];
  add.u32 %old, %old, %value;
  st.u32 [%address], %old;
  ret;
}
)";

constexpr std::size_t word_count = 1 << 18;
constexpr std::size_t byte_count = word_count * sizeof(int);

template <std::size_t size>
void put(std::array<char, size>& into, const char* text) {
  std::snprintf(into.data(), size, "%s", text != nullptr ? text : "");
}

class Steps {
 public:
  explicit Steps(Progress& progress) : progress_(progress) {}

  bool load() {
    begin("dlopen");
    library_ = dlopen("libcuda.so.1", RTLD_NOW);
    if (library_ == nullptr) return complain(dlerror());
    if (Dl_info found{}; dladdr(dlsym(library_, "cuDriverGetVersion"), &found) != 0)
      put(progress_.library, found.dli_fname);
    return call("cuDriverGetVersion", &progress_.driver_version);
  }

  bool start() {
    progress_.step = Step::init;
    if (!call("cuInit", 0U) || !call("cuDeviceGetCount", &progress_.gpu_count)) return false;
    progress_.gpu_count = std::min<int>(progress_.gpu_count, record::max_gpus);
    for (int device = 0; device < progress_.gpu_count; ++device) {
      if (!describe(progress_.gpus.at(device), device)) return false;
    }
    return true;
  }

  bool use(int device) {
    void* context = nullptr;
    progress_.step = Step::context;
    if (!call("cuDevicePrimaryCtxRetain", &context, device) || !call("cuCtxSetCurrent", context)) return false;
    progress_.step = Step::allocation;
    return call("cuMemAlloc_v2", &memory_, byte_count) && copy() && launch();
  }

 private:
  void begin(const char* name) {
    put(progress_.call, name);
    record::add(progress_.calls, 1);
  }

  bool complain(const char* text) {
    put(progress_.complaint, text);
    return false;
  }

  // The arguments must have exactly the function's types.
  template <class... Arguments>
  int invoke(const char* name, Arguments... arguments) {
    constexpr int not_found = 500;
    void* function = dlsym(library_, name);
    return function == nullptr ? not_found : reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) {
    begin(name);
    progress_.result = invoke(name, arguments...);
    if (progress_.result == 0) return true;
    const char* result_name = nullptr;
    invoke("cuGetErrorName", progress_.result, &result_name);
    put(progress_.result_name, result_name);
    std::size_t size = progress_.complaint.size();
    invoke("cuLogsDumpToMemory", nullptr, progress_.complaint.data(), &size, 0U);
    return false;
  }

  bool describe(record::Gpu& gpu, int device) {
    return call("cuDeviceGetName", gpu.name.data(), static_cast<int>(gpu.name.size()), device) &&
           call("cuDeviceGetAttribute", &gpu.major, int{hooks::abi::capability_major}, device) &&
           call("cuDeviceGetAttribute", &gpu.minor, int{hooks::abi::capability_minor}, device) &&
           call("cuDeviceTotalMem_v2", &gpu.total_bytes, device);
  }

  bool copy() {
    progress_.step = Step::copy;
    std::vector<int> sent(word_count);
    std::vector<int> received(word_count);
    std::iota(sent.begin(), sent.end(), 1);
    return call("cuMemcpyHtoD_v2", memory_, sent.data(), byte_count) &&
           call("cuMemcpyDtoH_v2", received.data(), memory_, byte_count) &&
           (received == sent || complain("the bytes that came back are not those that were sent"));
  }

  bool launch() {
    progress_.step = Step::kernel;
    void* module = nullptr;
    void* kernel = nullptr;
    int value = 41;
    int sum = 0;
    std::array<void*, 2> parameters = {&memory_, &value};
    return call("cuModuleLoadData", &module, kernel_source) &&
           call("cuModuleGetFunction", &kernel, module, "cuhang_add") &&
           call("cuLaunchKernel", kernel, 1U, 1U, 1U, 1U, 1U, 1U, 0U, nullptr, parameters.data(), nullptr) &&
           call("cuCtxSynchronize") && call("cuMemcpyDtoH_v2", &sum, memory_, sizeof sum) &&
           (sum == 1 + value || complain("the kernel ran, and its result is wrong"));
  }

  Progress& progress_;
  void* library_ = nullptr;
  std::uint64_t memory_ = 0;
};

}  // namespace

void take_steps(Progress& progress, std::optional<int> gpu) {
  unsetenv("CUDA_DISABLE_PTX_JIT");  // That is meant for the user's programs.
  Steps steps(progress);
  if (steps.load() && steps.start() && (!gpu || steps.use(*gpu))) progress.step = Step::done;
}

}  // namespace cuhang::doctor
