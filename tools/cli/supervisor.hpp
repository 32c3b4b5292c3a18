// Sees the command of `cuhang run` through to its end.
#pragma once

#include <string>
#include <vector>

namespace cuhang::cli {

// Returns the command's wait status. Leaves nearly all signals blocked.
int supervise(const std::vector<std::string>& command);

}  // namespace cuhang::cli
