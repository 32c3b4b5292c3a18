// Makes a dump fit for a public tracker.
#pragma once

#include "dump/dump.hpp"
#include "redact/aliases.hpp"

namespace cuhang::redact {

// Dumps that are redacted with the same aliases still fit together.
dump::Dump redacted(dump::Dump dump, Aliases& aliases);

}  // namespace cuhang::redact
