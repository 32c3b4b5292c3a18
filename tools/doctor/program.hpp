// Whether a program's GPU code suits this machine. The program is read, and never run.
#pragma once

#include <string>
#include <vector>

#include "collect/fat_binary.hpp"
#include "doctor/check.hpp"
#include "doctor/trial.hpp"

namespace cuhang::doctor {

struct Target {
  unsigned architecture = 0;  // 90 for compute capability 9.0.
  int driver_version = 0;
  std::string ptx_forbidden_by = {};  // The variable that is set, if any.
  std::string ptx_forced_by = {};
};

// From best to worst.
enum class Fit { machine_code, ptx, ptx_forbidden, ptx_too_new, none };

Fit fit_of(const collect::FatBinary& binary, const Target& target);

// A name with no slash is looked for on `search_path` too. Throws an Error unless it is an ELF file.
std::string find_program(const std::string& name, const std::string& search_path);

// The program, and each shared library of its own that holds GPU code, against each kind of GPU that the trial saw.
std::vector<Check> check_program(const std::string& path, const Progress& driver);

}  // namespace cuhang::doctor
