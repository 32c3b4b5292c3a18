#include "collect/native/demangle.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace cuhang::collect::native {

std::string demangle(std::string_view symbol) {
  std::string name(symbol);
  // The demangler also accepts bare types, and would turn a C function "f" into "float".
  if (!symbol.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> readable(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                        std::free);
  if (readable) name = readable.get();
  return name;
}

}  // namespace cuhang::collect::native
