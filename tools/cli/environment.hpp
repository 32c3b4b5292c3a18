// This command's own variables.
#pragma once

#include <string>

#include "record/layout.hpp"

namespace cuhang::cli {

// Its CUHANG_* variables. The first says what is wrong with them.
record::Settings own_settings();
record::Settings quiet_settings();

// Empty if it is not set.
std::string own_variable(const char* name);

}  // namespace cuhang::cli
