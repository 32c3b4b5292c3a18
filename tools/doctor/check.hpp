// One line of `cuhang doctor`.
#pragma once

#include <string>

namespace cuhang::doctor {

// `note`: things work, with less than they could give.
enum class Outcome { ok, note, failed, hung, skipped };

struct Check {
  std::string name;
  Outcome outcome = Outcome::ok;
  std::string text;
  std::string advice = {};
};

}  // namespace cuhang::doctor
