#include "python/code_deaths.hpp"

#include <array>
#include <atomic>

namespace cuhang::python::code_deaths {
namespace {

using Destructor = void (*)(void*);

constexpr unsigned granule_bits = 7;
constexpr unsigned counter_bits = 12;

// Relaxed order is enough for the counters. A death matters only to a thread that runs the code which took its place,
// and the allocator orders those two.
constinit std::array<std::atomic<std::uint32_t>, std::size_t{1} << counter_bits> deaths_by_granule{};
constinit std::atomic<std::uint64_t> deaths{0};

constinit Layout layout;
constinit Destructor real_destructor = nullptr;
constinit std::atomic<Destructor*> destructor_slot{nullptr};

std::atomic<std::uint32_t>& counter_of(Address granule) {
  return deaths_by_granule[(granule * 0x9e37'79b9'7f4a'7c15) >> (64 - counter_bits)];
}

Address last_byte_of(Address code) {
  if (layout.has_frame_objects()) return code;
  return code + layout.code.fixed_size + 2 * follow(OwnMemory{}, code + layout.object_length()) - 1;
}

void count_and_destroy(void* object) {
  const auto code = reinterpret_cast<Address>(object);
  const Address last = last_byte_of(code) >> granule_bits;
  for (Address granule = code >> granule_bits; granule <= last; ++granule) {
    counter_of(granule).fetch_add(1, std::memory_order_relaxed);
  }
  deaths.fetch_add(1, std::memory_order_relaxed);
  real_destructor(object);
}

}  // namespace

void watch(const Build& build) {
  auto* slot = reinterpret_cast<Destructor*>(build.code_type + build.layout.type_destructor());
  if (destructor_slot.exchange(slot)) return;
  layout = build.layout;
  real_destructor = *slot;
  std::atomic_ref(*slot).store(count_and_destroy, std::memory_order_release);
}

bool watching() {
  Destructor* slot = destructor_slot.load(std::memory_order_relaxed);
  return slot && std::atomic_ref(*slot).load(std::memory_order_relaxed) == count_and_destroy;
}

std::uint64_t total() { return deaths.load(std::memory_order_relaxed); }

std::uint64_t near(std::span<const Address> addresses) {
  std::uint64_t sum = 0;
  for (const Address address : addresses) sum += counter_of(address >> granule_bits).load(std::memory_order_relaxed);
  return sum;
}

}  // namespace cuhang::python::code_deaths
