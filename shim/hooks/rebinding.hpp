// Redirects what the executable itself calls. Unlike an exported symbol, that touches no other process and no library.
#pragma once

#include <span>
#include <string_view>

namespace cuhang::hooks {

struct Rebinding {
  std::string_view name;
  void* replacement;
};

// While the process has one thread.
void rebind_imports(std::span<const Rebinding> rebindings);

}  // namespace cuhang::hooks
