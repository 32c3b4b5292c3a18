// What is known about each kernel handle: its name in the store, and the sizes of its small arguments.
#pragma once

#include "recorder/gpu.hpp"
#include "recorder/store.hpp"

namespace cuhang::recorder {

struct Kernel {
  Ref name = 0;
  std::uint32_t epoch = 0;       // Of the store.
  std::uint32_t generation = 0;  // Of the handles.
  bool of_library = false;
  bool launched = false;
  std::uint64_t scalar_sizes = 0;
};

class Kernels {
 public:
  explicit Kernels(Store& store) : store_(store) {}

  Kernel find(gpu::Handle handle) {
    const Kernel kernel = known_.find(key_of(handle)).value_or(Kernel{});
    const bool current = kernel.epoch == store_.epoch() && kernel.generation == record::load(generation_);
    return current ? kernel : describe(handle, kernel);
  }

  // After a launch that succeeded.
  void count_launch(gpu::Handle handle, Kernel& kernel) {
    if (!kernel.launched) [[unlikely]]
      learn_parameters(handle, kernel);
    if (record::History* history = store_.history(kernel.name)) record::add(history->launches, 1);
  }

  // The driver has handed out this handle. `name` may be null.
  void introduce(gpu::Handle handle, bool of_library, const char* name);
  const char* introduced_name(gpu::Handle handle) { return names_.find(key_of(handle)).value_or(nullptr); }

  // Code was unloaded, so any handle may come to mean another kernel.
  void distrust() { record::add(generation_, 1); }

 private:
  Kernel describe(gpu::Handle handle, Kernel kernel);
  void learn_parameters(gpu::Handle handle, Kernel& kernel);

  Store& store_;
  std::uint32_t generation_ = 1;
  HandleMap<Kernel> known_;
  HandleMap<const char*> names_;  // Only where the driver cannot name a handle.
};

void copy_scalars(record::Scalars& scalars, std::uint64_t sizes, void* const* parameters);

}  // namespace cuhang::recorder
