// Tells a compiler that works from one that loops and one that is blocked.
#pragma once

#include <string>

#include "dump/dump.hpp"

namespace cuhang::diagnose {

struct Pace {
  // `lingering`: busy with no sign of headway, which a slow pass also shows. `delegating`: others work for it.
  enum class Kind { unknown, working, lingering, looping, delegating, blocked };

  Kind kind = Kind::unknown;
  std::string text;  // The evidence, in a sentence.
};

Pace pace_of(const dump::Dump& dump, const dump::Compilation& compilation);

}  // namespace cuhang::diagnose
