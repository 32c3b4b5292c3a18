// What a vendor asks about the machine. Only files that the kernel answers by itself are read: a sick driver would
// block a question to it.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "dump/dump.hpp"
#include "record/layout.hpp"

namespace cuhang::collect {

// `root` is where /proc, /sys, /dev and /etc are.
dump::Machine read_machine(const std::filesystem::path& root = "/");

// Such as 580.178.04; empty if NVIDIA's kernel module is not loaded.
std::string kernel_module_version(const std::filesystem::path& root = "/");

// All of the machine that a record holds.
dump::Machine read_driver_log(const record::Record& record);

// Keeps the driver's log, which the record has given. `pid` is zero if the process has ended.
void add_machine(dump::Dump& dump, pid_t pid);

}  // namespace cuhang::collect
