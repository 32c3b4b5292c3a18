// What is worth knowing beside a verdict: the chain of waits, and facts that are not causes.
#pragma once

#include "diagnose/rules.hpp"

namespace cuhang::diagnose {

// Empty if the summary says it all.
std::vector<std::string> chain_of(const Evidence& evidence, const Finding& finding);

// The verdict has its waiters by now.
std::vector<std::string> notes_on(const Evidence& evidence, const Finding& finding, const dump::Verdict& verdict);

bool is_about_blocks_that_fit(const std::string& note);

}  // namespace cuhang::diagnose
