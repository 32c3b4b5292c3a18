// The handlers of compilers.table. They note the size and hash of what is compiled, never its text.
#pragma once

#include "hooks/call.hpp"

namespace cuhang::hooks {

int create_program(Call& call, const Real& real, void* out, void* source, void* name);
int compile_program(Call& call, const Real& real, void* program, int count, void* options);

int create_linker(Call& call, const Real& real, void* out, unsigned count, void* options);
int link_data(Call& call, const Real& real, void* linker, void* data, std::uint64_t size, void* name);
int link_file(Call& call, const Real& real, void* linker, void* path);
int run_linker(Call& call, const Real& real, void* linker);

int build_program(Call& call, const Real& real, void* program, void* options);
int link_programs(Call& call, const Real& real, unsigned count, void* programs, void* options);
int wait_in_opencl(Call& call, const Real& real);

}  // namespace cuhang::hooks
