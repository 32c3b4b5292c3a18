// A visitor that may not trace a process has its dump taken by that process's collector, which is helped from inside.
#pragma once

#include <optional>

#include "dump/dump.hpp"
#include "record/layout.hpp"

namespace cuhang::cli {

// Those that lack a stack which the collector might get.
std::size_t threads_out_of_reach(const dump::Dump& dump);

// For the visitor. Nothing if no collector answers.
std::optional<dump::Dump> ask_collector(record::Record& record);

// For the collector.
bool is_asked(const record::Relay& relay);
std::uint32_t hear_request(record::Relay& relay);
void answer_request(record::Relay& relay, std::uint32_t request, const dump::Dump& dump);

}  // namespace cuhang::cli
