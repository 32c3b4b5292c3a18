// How the rules name what they find.
#pragma once

#include <span>
#include <string>

#include "diagnose/stalls.hpp"

namespace cuhang::diagnose {

// A kernel's or host function's name, or else the call that the user wrote.
std::string name_of(const dump::Dump& dump, const dump::Operation& operation);

// "a or b".
std::string names_of(const dump::Dump& dump, std::span<const dump::Operation> candidates);

// What the user wrote to wait.
std::string waiting_call(const dump::Dump& dump, const Stall& stall);

bool launches_block(const dump::Dump& dump);

// The stream whose queue is so full that the call has to wait for room, or null.
const dump::Stream* full_stream_of(const dump::Dump& dump, const dump::Call& call);

}  // namespace cuhang::diagnose
