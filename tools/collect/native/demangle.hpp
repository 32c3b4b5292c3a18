#pragma once

#include <string>
#include <string_view>

namespace cuhang::collect::native {

// The C++ name behind a linker symbol, or the symbol itself if it is not a mangled name.
std::string demangle(std::string_view symbol);

}  // namespace cuhang::collect::native
