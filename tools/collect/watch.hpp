// Several looks at the threads of a process, from which their motion can be told.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <memory>
#include <vector>

#include "collect/native/tasks.hpp"
#include "collect/native/threads.hpp"
#include "collect/python/frame.hpp"

namespace cuhang::collect {

struct Look {
  std::vector<native::Address> native;
  std::vector<python::PythonFrame> python;
  bool asleep = false;
};

// What one thread did while it was watched.
struct Track {
  unsigned wakes = 0;     // In how many of the intervals between looks it ran.
  double busy_share = 0;  // Of the time, that in which it ran.
  std::vector<Look> looks;
};

class Watch {
 public:
  explicit Watch(pid_t pid);
  Watch(Watch&& other) noexcept;
  ~Watch();

  // Notes which threads have run. Stacks are taken only of those, and a sleeping one is not disturbed.
  void look(bool with_stacks);

  // Whether any of the program's own threads has run, or is about to. If not, looking for longer shows nothing new.
  [[nodiscard]] bool is_stirring(std::chrono::milliseconds within) const;

  // Null for a thread that was not watched.
  [[nodiscard]] const Track* track(pid_t tid) const;

 private:
  struct Reader;
  struct Watched {
    native::Usage first;
    native::Usage last;
    Track track;
  };

  std::vector<pid_t> threads_that_ran();

  pid_t pid_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::map<pid_t, Watched> threads_;
  std::unique_ptr<Reader> reader_;
};

}  // namespace cuhang::collect
