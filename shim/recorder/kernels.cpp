#include "recorder/kernels.hpp"

#include <cstring>

namespace cuhang::recorder {

[[gnu::noinline]] void Kernels::describe(gpu::Handle handle) {
  if (handle == nullptr) return;
  Kernel kernel = known_.find(key_of(handle));
  const std::uint32_t generation = record::load(generation_);
  if (kernel.generation != generation) kernel = {.generation = generation, .of_library = kernel.of_library};
  const char* name = gpu::names_kernels() ? gpu::kernel_name(handle, kernel.of_library) : introduced_name(handle);
  kernel.epoch = store_.epoch();
  kernel.name = name == nullptr ? 0 : store_.intern_kernel(name);
  if (name != nullptr && kernel.name == 0) kernel.epoch = 0;
  known_.set(key_of(handle), kernel);
}

[[gnu::noinline]] std::uint64_t Kernels::learn_parameters(gpu::Handle handle, std::uint16_t context) {
  Kernel kernel = known_.find(key_of(handle));
  kernel.scalar_sizes = 0;
  std::size_t room = sizeof(record::Scalars::bytes);
  for (std::size_t index = 0; index < 32; ++index) {
    const auto size = gpu::parameter_size(handle, kernel.of_library, index);
    if (!size) break;
    for (std::uint64_t code = 1; code < 4; ++code) {
      if (*size != record::scalar_size(code) || *size > room) continue;
      kernel.scalar_sizes |= code << 2 * index;
      room -= *size;
    }
  }
  kernel.contexts |= 1U << context % 16;
  known_.set(key_of(handle), kernel);
  return kernel.scalar_sizes;
}

void Kernels::introduce(gpu::Handle handle, bool of_library, const char* name) {
  if (known_.find(key_of(handle)).of_library != of_library) {
    known_.set(key_of(handle), {.of_library = of_library});
  }
  if (name == nullptr || gpu::names_kernels()) return;
  const char* previous = introduced_name(handle);
  if (previous != nullptr && std::strcmp(previous, name) == 0) return;
  // The handle's last kernel was unloaded, so no launch can be reading its name.
  names_.set(key_of(handle), copy_text(name, Store::longest_text));
  std::free(const_cast<char*>(previous));
  known_.set(key_of(handle), {.of_library = of_library});
}

void copy_scalars(record::Scalars& scalars, std::uint64_t sizes, void* const* parameters) {
  scalars.sizes = sizes = parameters == nullptr ? 0 : sizes;
  for (std::byte* out = scalars.bytes.data(); sizes != 0; sizes >>= 2, ++parameters) {
    switch (record::scalar_size(sizes)) {
      case 2: std::memcpy(out, *parameters, 2); break;
      case 4: std::memcpy(out, *parameters, 4); break;
      case 8: std::memcpy(out, *parameters, 8); break;
      default: break;
    }
    out += record::scalar_size(sizes);
  }
}

}  // namespace cuhang::recorder
