// The watched processes, for people and for Prometheus.
#pragma once

#include <string>
#include <vector>

#include "dump/status.hpp"

namespace cuhang::render {

std::string process_table(const std::vector<dump::Status>& processes);

// In the text exposition format. Those that have ended are left out.
std::string metrics(const std::vector<dump::Status>& processes);

}  // namespace cuhang::render
