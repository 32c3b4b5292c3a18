// What the tests share: a running subject.cpp, a scratch folder, and resolved stacks.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "collect/native/files.hpp"
#include "collect/native/symbolizer.hpp"

namespace cuhang::collect::native {

// A file that was built beside the tests.
std::filesystem::path built(const std::string& name);

// Throws if the condition stays false for far longer than any machine should need.
void wait_until(const std::function<bool()>& condition);
void wait_until_in(pid_t tid, const std::string& system_call);

class Child {
 public:
  // Returns once the subject says that it is ready.
  explicit Child(const std::string& mode, const std::string& argument = "",
                 const std::string& program = built("native_subject"));
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] int greeting() const { return greeting_; }

  void release() const;
  [[nodiscard]] int receive_number() const;
  [[nodiscard]] std::size_t drain() const;
  int exit_status();

 private:
  pid_t pid_ = 0;
  Descriptor input_;
  Descriptor socket_;
  int greeting_ = 0;
  bool reaped_ = false;
};

class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] std::string path(const std::string& name = "") const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::vector<dump::Frame> resolve_frames(pid_t pid, const std::vector<Address>& addresses);

// The names of the frames that lie in the module with this file name, innermost first and joined by " < ".
// A frame with no name is "?".
std::string names_in(const std::string& module, pid_t pid, const std::vector<Address>& addresses);

// The number of the first line of a file that holds `text`, or 0.
unsigned line_holding(const std::string& path, const std::string& text);

}  // namespace cuhang::collect::native
