// A verdict and its evidence as text.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "dump/verdict.hpp"
#include "render/page.hpp"

namespace cuhang::render {

enum class Detail {
  brief,    // For stderr: the answer alone.
  queues,   // Also the other streams.
  full,     // Also all threads, folded.
  verbose,  // Nothing folded.
};

// A command that is known to work where the report is read.
struct NextStep {
  std::string command;
  std::string purpose;
};

struct Footer {
  std::vector<NextStep> steps;
  std::string dump_path;
};

std::string report(const dump::Dump& dump, const dump::Verdict& verdict, Detail detail, const Footer& footer,
                   FullNames names = FullNames::whole);

// What is said instead of a report while the state is `slow`, without "cuhang: ".
std::string calm_line(const dump::Dump& dump, const dump::Verdict& verdict, const std::string& dump_path);

// The parts of a report. `write_facts` says what is blamed and who waits, each with its place in the program.
std::string headline(const dump::Dump& dump, const dump::Verdict& verdict);
void write_facts(Page& page, const dump::Dump& dump, const dump::Verdict& verdict, Detail detail);
void write_chain(Page& page, const dump::Verdict& verdict);
void write_remarks(Page& page, const dump::Verdict& verdict, std::span<const std::string> gaps);
void write_machine(Page& page, const dump::Dump& dump, bool verbose);
void write_steps(Page& page, const std::vector<NextStep>& steps);
void write_footer(Page& page, const Footer& footer);

// "train.py (pid 4121)". A core by itself has no pid.
std::string process_title(const dump::Process& process);

}  // namespace cuhang::render
