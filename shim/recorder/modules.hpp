// The loaded modules. dl_iterate_phdr holds a lock of the loader's, which a launch should not wait for and a forked
// child must not inherit.
#pragma once

#include <link.h>

#include <cstdint>

namespace cuhang::recorder {

using VisitModule = int (*)(dl_phdr_info* module, std::size_t size, void* argument);

int for_each_module(VisitModule visit, void* argument);

// Visits the module that holds the address, if one does, and perhaps others. From glibc 2.35 on it takes no lock.
int for_module_at(std::uintptr_t address, VisitModule visit, void* argument);

}  // namespace cuhang::recorder
