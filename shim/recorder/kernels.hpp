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
  std::uint16_t contexts = 0;  // A bit for each context that has launched it: the first launch in one may load it.
  std::uint64_t scalar_sizes = 0;

  [[nodiscard]] bool has_run_in(std::uint16_t context) const { return (contexts >> context % 16 & 1) != 0; }
};

class Kernels {
 public:
  explicit Kernels(Store& store) : store_(store) {}

  Kernel find(gpu::Handle handle) {
    for (bool described = false;; described = true) {
      const Kernel kernel = known_.find(key_of(handle));
      if (described || (kernel.epoch == store_.epoch() && kernel.generation == record::load(generation_))) [[likely]]
        return kernel;
      describe(handle);
    }
  }

  // After a launch that succeeded. Returns the sizes of its small arguments.
  std::uint64_t count_launch(gpu::Handle handle, const Kernel& kernel, std::uint16_t context) {
    if (record::History* history = store_.history(kernel.name)) record::add(history->launches, 1);
    return kernel.has_run_in(context) ? kernel.scalar_sizes : learn_parameters(handle, context);
  }

  // The driver has handed out this handle. `name` may be null.
  void introduce(gpu::Handle handle, bool of_library, const char* name);
  const char* introduced_name(gpu::Handle handle) { return names_.find(key_of(handle)); }

  bool is_loaded(gpu::Handle handle) { return known_.find(key_of(handle)).generation == record::load(generation_); }

  // Any handle may come to mean another kernel, and any kernel's next launch counts as its first.
  void distrust() { record::add(generation_, 1); }
  [[nodiscard]] std::uint32_t generation() const { return record::load(generation_); }

 private:
  void describe(gpu::Handle handle);
  std::uint64_t learn_parameters(gpu::Handle handle, std::uint16_t context);

  Store& store_;
  std::uint32_t generation_ = 1;
  HandleMap<Kernel> known_;
  HandleMap<const char*> names_;  // Only where the driver cannot name a handle.
};

void copy_scalars(record::Scalars& scalars, std::uint64_t sizes, void* const* parameters);

}  // namespace cuhang::recorder
