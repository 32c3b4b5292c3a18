// Whose code a frame is, and where in a stack the user's own code is.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dump/code.hpp"
#include "dump/work.hpp"

namespace cuhang::dump {

enum class Owner { user, framework, cuda, system, cuhang };

// One for each frame. A static runtime lies inside the user's own module, and is told by its place in the stack.
std::vector<Owner> owners(const Code& code, const Stack& stack);

// The user's frames in each language, innermost first. With no Python of theirs, the innermost Python frame.
struct Place {
  std::vector<const Frame*> native;
  std::vector<const Frame*> python;
};

Place user_place(const Code& code, std::optional<std::size_t> stack);

// The runtime call that the stack went through, such as cudaMemcpy, or else `intercepted`.
std::string user_call(const Code& code, std::optional<std::size_t> stack, const std::string& intercepted);

inline bool is_cuhang_thread(const std::string& name) { return name.starts_with("cuhang-"); }

inline bool is_opencl_call(const Call& call) { return call.name.starts_with("cl"); }

// cuBLAS, cuDNN and the like, by their file's name.
bool is_vendor_library(const std::string& name);

// Without its folder; empty for generated code.
std::string module_name(const Code& code, const Frame& frame);

std::string file_name(const std::string& path);

}  // namespace cuhang::dump
