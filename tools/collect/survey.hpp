// The threads of a live process and of its children: their stacks, their locks and their motion.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "collect/native/source_lines.hpp"
#include "collect/python/threads.hpp"
#include "collect/watch.hpp"

namespace cuhang::collect {

// What gives names to stacks.
struct Naming {
  native::Symbolizer& symbolizer;
  native::CodeTable& table;
  native::SourceLines& sources;
};

class Survey {
 public:
  // Takes a moment if CUDA has work to explain a stall. If it has none, it looks at the children too, and for longer if
  // anything stirs. `pid` is zero if the process has ended.
  Survey(const dump::Dump& dump, pid_t pid);

  // Offers the place of a thread's call in flight, which serves if its own stack is missing or ends before that place.
  void fall_back_on(std::int64_t thread, const std::vector<native::Address>& site);

  // All that `write` will need names for, so that they can be looked up in one pass.
  [[nodiscard]] std::vector<std::vector<native::Address>> addresses() const;

  void write(dump::Dump& dump, const Naming& naming) const;

 private:
  struct Subject {
    pid_t pid;
    Watch watch;
    std::vector<native::ThreadSnapshot> snapshots;
    python::PythonThreads interpreter;
  };

  void watch(std::chrono::milliseconds window, int looks);
  void note_usage(pid_t pid, double at);
  void take_snapshots();
  static std::vector<dump::Thread> threads_of(const Subject& subject, const Naming& naming);

  std::vector<dump::Child> children_;
  std::vector<Subject> subjects_;  // The process, then one for each child.
  std::string test_;
  std::vector<dump::Usage> usage_;  // Before and after the watch.
};

}  // namespace cuhang::collect
