// The Python stacks of a live process's threads, and who holds and wants the GIL.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "collect/native/memory.hpp"
#include "collect/native/threads.hpp"
#include "collect/python/exceptions.hpp"

namespace cuhang::collect::python {

struct PythonThread {
  std::vector<PythonFrame> frames;  // Innermost first.
  std::string note;                 // Why frames may be missing.
  bool holds_gil = false;
  bool waits_for_gil = false;
  std::optional<PythonException> exception;
};

struct PythonThreads {
  std::string version;  // Such as "3.12.4", or "3.14.0t" if free-threaded. Empty without Python, or if unknown.
  std::string note;     // What could not be read, and why. Empty in a process without Python.
  std::map<std::int64_t, PythonThread> threads;  // By dump::Thread's id. Only threads that Python knows.
};

// Stops no thread, trusts nothing that it reads, and gives up on further stacks after two seconds.
PythonThreads read_python(pid_t pid, const std::vector<native::ThreadSnapshot>& threads);

// For reading the frames of a few threads again and again.
class Glancer {
 public:
  explicit Glancer(pid_t pid);
  Glancer(const Glancer&) = delete;
  Glancer& operator=(const Glancer&) = delete;
  ~Glancer();

  // By dump::Thread's id.
  [[nodiscard]] std::map<std::int64_t, std::vector<PythonFrame>> glance(
      const std::vector<native::ThreadSnapshot>& threads) const;

 private:
  native::Memory memory_;
  std::unique_ptr<const Runtime> runtime_;
};

}  // namespace cuhang::collect::python
