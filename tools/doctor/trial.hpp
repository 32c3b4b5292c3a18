// Tries the driver's steps in a child, which may crash or hang.
#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <optional>
#include <string>

#include "dump/dump.hpp"
#include "record/layout.hpp"

namespace cuhang::doctor {

enum class Step { library, init, context, allocation, copy, kernel, done };

// What the child writes as it goes, into memory that it shares with its parent.
struct Progress {
  pid_t pid;
  Step step;
  std::uint32_t calls;
  std::array<char, 64> call;  // The last one begun.
  int result;                 // Of a call that failed.
  std::array<char, 64> result_name;
  std::array<char, 1024> complaint;  // The loader's or the driver's own words.
  std::array<char, 512> library;
  int driver_version;
  int gpu_count;
  std::array<record::Gpu, record::max_gpus> gpus;
};

enum class Ending { finished, failed, hung, crashed };

struct Trial {
  Progress progress{};
  Ending ending = Ending::finished;
  int signal = 0;                       // That it crashed with.
  std::optional<dump::Thread> sleeper;  // As it hung.
};

// Starts CUDA and lists the GPUs; given one of them, goes on to use it. Each call may take `patience`.
Trial try_driver(std::optional<int> gpu, std::chrono::nanoseconds patience);

// steps.cpp: the child's side. Returns at the first failure.
void take_steps(Progress& progress, std::optional<int> gpu);

}  // namespace cuhang::doctor
