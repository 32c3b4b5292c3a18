// The program's code as a dump holds it: modules, frames and stacks, each once, referred to by index.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cuhang::dump {

struct Module {
  std::string path;
  std::string build_id;  // Hexadecimal; empty if the file has none.

  bool operator==(const Module&) const = default;
};

enum class Language { native, python };

struct Frame {
  Language language = Language::native;
  std::optional<std::size_t> module;
  std::uint64_t offset = 0;  // The address as addr2line wants it: in the module's own terms, inside the call.
  std::string symbol;        // Demangled; empty where the module has no name for the address.
  std::string file;
  std::uint32_t line = 0;
  std::string source;    // The text of that line, if the file could be read.
  bool inlined = false;  // The frame that follows holds the same address.

  bool operator==(const Frame&) const = default;
};

using Stack = std::vector<std::size_t>;  // Indices of frames, innermost first.

struct Code {
  std::vector<Module> modules;
  std::vector<Frame> frames;
  std::vector<Stack> stacks;
};

}  // namespace cuhang::dump
