#include "kernel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <sstream>

#include "context.hpp"
#include "driver.hpp"

#include "core_dump.hpp"

namespace cuhang::fake {
namespace {

using Clock = std::chrono::steady_clock;

Behaviour behaviour_named(const std::string& word) {
  if (word == "add") return Behaviour::add;
  if (word == "sleep") return Behaviour::sleep;
  if (word == "meet") return Behaviour::meet;
  if (word == "hog") return Behaviour::hog;
  if (word == "fault") return Behaviour::fault;
  if (word == "heavy") return Behaviour::heavy;
  if (word == "alien") return Behaviour::alien;
  require(word == "spin", CUDA_ERROR_INVALID_IMAGE);
  return Behaviour::spin;
}

Work sleep_for(std::chrono::milliseconds duration) {
  return [duration, end = std::optional<Clock::time_point>()]() mutable {
    if (!end) end = Clock::now() + duration;
    return Clock::now() >= *end;
  };
}

Kernel parse_kernel(const std::string& description, const std::string& name) {
  std::istringstream fields(description);
  std::string field;
  std::getline(fields, field, ',');
  Kernel kernel{behaviour_named(field), name, {sizeof(int*), sizeof(int)}};
  while (std::getline(fields, field, ',')) kernel.parameter_sizes.push_back(std::stoul(field));
  return kernel;
}

Work body_of(Behaviour behaviour, void** parameters) {
  int* const word = parameters != nullptr ? *static_cast<int**>(parameters[0]) : nullptr;
  const int value = parameters != nullptr ? *static_cast<int*>(parameters[1]) : 0;
  if (behaviour == Behaviour::sleep) return sleep_for(std::chrono::milliseconds(value));
  if (behaviour == Behaviour::meet) {
    return [=, all = 0]() mutable {
      if (all == 0) all = (std::atomic_ref(*word)++ / value + 1) * value;
      return std::atomic_ref(*word) >= all;
    };
  }
  if (behaviour != Behaviour::add && behaviour != Behaviour::heavy) {
    return [=] { return word != nullptr ? std::atomic_ref(*word) == value : behaviour == Behaviour::fault; };
  }
  return [=] {
    if (word != nullptr) std::atomic_ref(*word) += value;
    return true;
  };
}

}  // namespace

int Kernel::most_threads() const {
  return std::min(most_threads_per_block, registers_per_multiprocessor / registers());
}

std::vector<Kernel> parse_image(const void* image) {
  require(image != nullptr, CUDA_ERROR_INVALID_VALUE);
  std::istringstream text(static_cast<const char*>(image));
  std::vector<Kernel> kernels;
  if (const std::size_t entry = text.view().find(".entry "); entry != std::string::npos) {
    const std::string_view name = text.view().substr(entry + sizeof ".entry");
    const char* behaviour = std::getenv("FAKE_CUDA_PTX_KERNEL");
    return {parse_kernel(behaviour != nullptr ? behaviour : "add", std::string(name.substr(0, name.find('('))))};
  }
  for (std::string description, name; text >> description >> name;) kernels.push_back(parse_kernel(description, name));
  require(!kernels.empty(), CUDA_ERROR_INVALID_IMAGE);
  return kernels;
}

Work kernel_work(Behaviour behaviour, void** parameters, Context& context) {
  return [behaviour, &context, body = body_of(behaviour, parameters), begun = false]() mutable {
    begun = begun || !context.hogged;
    if (!begun) return false;
    const bool finished = body();
    if (behaviour == Behaviour::hog) context.hogged = !finished;
    if (behaviour != Behaviour::fault || !finished) return finished;
    if (dump_core_soon()) return true;
    context.faulted = true;
    wake_waiters();
    return false;
  };
}

}  // namespace cuhang::fake
