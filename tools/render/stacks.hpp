// Stacks and threads.
#pragma once

#include "dump/verdict.hpp"
#include "render/page.hpp"

namespace cuhang::render {

// Unless verbose, it folds recursion and each stretch of frames that are not the user's.
void write_stack(Page& page, const dump::Code& code, std::size_t stack, const std::string& indent, bool verbose);

// The user's own lines in a stack, with the source of the innermost.
void write_place(Page& page, const dump::Code& code, std::optional<std::size_t> stack, const std::string& indent);

std::string id_and_name(const dump::Thread& thread);

// "sleeping in futex on mutex m, held by thread 7".
std::string state_text(const dump::Thread& thread);

// Waiters first. Unless verbose, threads with the same stack stand once, and cuhang's own not at all.
// The children follow.
void write_threads(Page& page, const dump::Dump& dump, const dump::Verdict& verdict, bool verbose);
void write_stack_method(Page& page, const dump::Dump& dump);

}  // namespace cuhang::render
