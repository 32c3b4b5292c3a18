// cuGetProcAddress. It reads this library's own symbol table, since dlsym would answer with a preload's wrappers.
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "driver.hpp"

#undef cuGetProcAddress

namespace cuhang::fake {
namespace {

struct Change {
  std::string_view symbol;
  int version;
};

// Symbols not listed are older than any caller.
constexpr std::array arrivals = std::to_array<Change>({
    {"cuGetProcAddress_v2", 12000},
    {"cuCtxGetId", 12000},
    {"cuStreamGetId", 12000},
    {"cuLibraryLoadData", 12000},
    {"cuLibraryGetKernel", 12000},
    {"cuLibraryUnload", 12000},
    {"cuKernelGetAttribute", 12000},
    {"cuKernelGetFunction", 12000},
    {"cuFuncGetName", 12030},
    {"cuKernelGetName", 12030},
    {"cuFuncGetParamInfo", 12040},
    {"cuKernelGetParamInfo", 12040},
    {"cuCtxCreate_v4", 12050},
    {"cuLogsRegisterCallback", 12090},
    {"cuCtxGetDevice_v2", 13000},
    {"cuCtxSynchronize_v2", 13000},
});

// From these versions on the name means a signature that this driver does not have.
constexpr std::array departures = std::to_array<Change>({
    {"cuCtxCreate_v2", 11040},
    {"cuStreamGetCtx", 12050},
    {"cuLaunchHostFunc", 13020},
});

bool offered_at(std::string_view symbol, int version) {
  for (const Change& arrival : arrivals) {
    if (arrival.symbol == symbol) return version >= arrival.version;
  }
  for (const Change& departure : departures) {
    if (departure.symbol == symbol) return version < departure.version;
  }
  return true;
}

template <class T>
const T* dynamic_table(ElfW(Sxword) tag) {
  const ElfW(Dyn)* entry = _DYNAMIC;
  while (entry->d_tag != tag) ++entry;
  return host_pointer<const T>(entry->d_un.d_ptr);
}

void* exported(const std::string& name) {
  static const std::span symbols(dynamic_table<ElfW(Sym)>(DT_SYMTAB), dynamic_table<ElfW(Word)>(DT_HASH)[1]);
  static const char* const names = dynamic_table<char>(DT_STRTAB);
  static char* const base = [] {
    Dl_info library{};
    dladdr(_DYNAMIC, &library);
    return static_cast<char*>(library.dli_fbase);
  }();
  for (const auto& symbol : symbols) {
    if (symbol.st_shndx != SHN_UNDEF && symbol.st_name != 0 && name == names + symbol.st_name)
      return base + symbol.st_value;
  }
  return nullptr;
}

void* find(const std::string& name, int version, bool per_thread) {
  for (const char* revision : {"_v4", "_v3", "_v2", ""}) {
    const std::string symbol = name + revision;
    void* const plain = exported(symbol);
    if (plain == nullptr || !offered_at(symbol, version)) continue;
    for (const char* suffix : {"_ptsz", "_ptds"}) {
      if (void* twin = per_thread ? exported(symbol + suffix) : nullptr) return twin;
    }
    return plain;
  }
  return nullptr;
}

}  // namespace

extern "C" CUresult cuGetProcAddress_v2(const char* name, void** address, int version, cuuint64_t flags,
                                        CUdriverProcAddressQueryResult* status) {
  if (name == nullptr || address == nullptr || version > driver_version) return CUDA_ERROR_INVALID_VALUE;
  *address = find(name, version, (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0);
  if (status != nullptr) {
    *status = *address != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

extern "C" CUresult cuGetProcAddress(const char* name, void** address, int version, cuuint64_t flags) {
  return cuGetProcAddress_v2(name, address, version, flags, nullptr);
}

}  // namespace cuhang::fake
