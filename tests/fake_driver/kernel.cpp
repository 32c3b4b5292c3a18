#include "kernel.hpp"

#include <atomic>
#include <chrono>
#include <optional>
#include <sstream>

#include "driver.hpp"

namespace cuhang::fake {
namespace {

using Clock = std::chrono::steady_clock;

Behaviour behaviour_named(const std::string& word) {
  if (word == "add") return Behaviour::add;
  if (word == "sleep") return Behaviour::sleep;
  require(word == "spin", CUDA_ERROR_INVALID_IMAGE);
  return Behaviour::spin;
}

Work sleep_for(std::chrono::milliseconds duration) {
  return [duration, end = std::optional<Clock::time_point>()]() mutable {
    if (!end) end = Clock::now() + duration;
    return Clock::now() >= *end;
  };
}

}  // namespace

std::vector<Kernel> parse_image(const void* image) {
  require(image != nullptr, CUDA_ERROR_INVALID_VALUE);
  std::istringstream text(static_cast<const char*>(image));
  std::vector<Kernel> kernels;
  for (std::string behaviour, name; text >> behaviour >> name;) kernels.push_back({behaviour_named(behaviour), name});
  require(!kernels.empty(), CUDA_ERROR_INVALID_IMAGE);
  return kernels;
}

Work kernel_work(Behaviour behaviour, void** parameters) {
  int* const word = parameters != nullptr ? *static_cast<int**>(parameters[0]) : nullptr;
  const int value = parameters != nullptr ? *static_cast<int*>(parameters[1]) : 0;
  if (behaviour == Behaviour::sleep) return sleep_for(std::chrono::milliseconds(value));
  if (behaviour == Behaviour::spin) return [=] { return word != nullptr && std::atomic_ref(*word) == value; };
  return [=] {
    if (word != nullptr) std::atomic_ref(*word) += value;
    return true;
  };
}

}  // namespace cuhang::fake
