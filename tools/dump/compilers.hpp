// Compilers at work, and processes that died by a signal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/kinds.hpp"

namespace cuhang::dump {

using record::Compiler;

// What is compiled. Its text is never kept.
struct Source {
  std::string name;
  std::string kernel;  // The first in it, if it is PTX.
  std::uint64_t bytes = 0;
  std::string hash;  // FNV-1a, 64 bits.
};

// Where the driver keeps the PTX that it has compiled.
struct JitCache {
  std::string path;
  std::string problem;  // Why nothing can be stored there; empty if it works.
  std::uint64_t bytes = 0;
  std::uint64_t limit_bytes = 0;
};

// A compiling thread at one refresh of the dump, from several samples of its stack.
struct Glimpse {
  double at = 0;
  double cpu_seconds = 0;
  std::uint64_t resident_bytes = 0;  // Of its process.
  std::uint32_t samples = 0;
  std::uint32_t depth = 0;           // Of the deepest sample.
  bool tight = false;                // They differ only within one short stretch of code.
  std::optional<std::size_t> stack;  // The frames that they all hold.
};

struct Compilation {
  Compiler compiler = Compiler::program;
  std::string name;      // The call or the program.
  std::int64_t pid = 0;  // Of the process or the child that does the work.
  std::int64_t thread = 0;
  std::optional<double> began_at;
  std::optional<Source> input;
  std::vector<std::string> options;
  std::vector<std::string> architectures;  // That the driver found in the code that it compiles: sm_75, compute_75.
  std::optional<JitCache> cache;
  std::vector<Glimpse> glimpses;  // Oldest first.
};

// How much memory a process had and could have. An absent limit is unlimited.
struct Room {
  std::optional<std::uint64_t> stack_limit_bytes;
  std::optional<std::uint64_t> virtual_limit_bytes;
  std::optional<std::uint64_t> data_limit_bytes;
  std::optional<std::uint64_t> group_limit_bytes;  // Of its control group.
  std::uint64_t virtual_bytes = 0;
  std::uint64_t resident_bytes = 0;
  std::uint64_t machine_bytes = 0;
  std::uint64_t available_bytes = 0;
  std::uint64_t free_swap_bytes = 0;
};

// A signal that the process's own instruction raised.
struct Fault {
  std::uint64_t address = 0;
  std::uint64_t stack_pointer_address = 0;
  std::uint64_t stack_low_address = 0;  // The bounds of the stack, as far as it had grown.
  std::uint64_t stack_high_address = 0;
};

struct Crash {
  int signal = 0;                      // Zero if nobody saw which.
  std::optional<int> code;             // The signal's si_code, if a handler ran.
  std::optional<std::int64_t> sender;  // The process that sent it, which may be this one.
  std::string sender_name;
  std::optional<Fault> fault;
  std::int64_t thread = 0;
  std::optional<std::size_t> stack;
  std::optional<Room> room;
};

}  // namespace cuhang::dump
