#include "recorder/modules.hpp"

#include <array>
#include <cstddef>
#include <cstring>

#include "recorder/no_fork.hpp"

namespace cuhang::recorder {

// glibc's dl_find_object, which older headers lack.
struct FoundObject {
  std::uint64_t flags;
  const char* begin;
  const char* end;
  const link_map* map;
  std::array<std::uint64_t, 16> rest;
};

[[gnu::weak]] int find_object(std::uintptr_t address, FoundObject* found) asm("_dl_find_object");

// The linker sends every call of dl_iterate_phdr to native_stack.cpp, and calls of this name to the C library.
int iterate_modules(VisitModule visit, void* argument) asm("__real_dl_iterate_phdr");

int for_each_module(VisitModule visit, void* argument) {
  const NoFork no_fork;
  return iterate_modules(visit, argument);
}

int for_module_at(std::uintptr_t address, VisitModule visit, void* argument) {
  FoundObject found{};
  if (find_object != nullptr && find_object(address, &found) != 0) return 0;
  // Of a program with gaps between its segments, only one segment is found.
  if (found.begin == nullptr || std::memcmp(found.begin, ELFMAG, SELFMAG) != 0) return for_each_module(visit, argument);
  const auto& header = *reinterpret_cast<const ElfW(Ehdr)*>(found.begin);
  constexpr std::size_t smallest_page = 4096;
  // A tool that edits a library may move the table to where it is not mapped by its offset.
  if (header.e_phoff + header.e_phnum * sizeof(ElfW(Phdr)) > smallest_page) return for_each_module(visit, argument);
  dl_phdr_info module{found.map->l_addr, found.map->l_name,
                      reinterpret_cast<const ElfW(Phdr)*>(found.begin + header.e_phoff), header.e_phnum};
  return visit(&module, offsetof(dl_phdr_info, dlpi_adds), argument);
}

}  // namespace cuhang::recorder
