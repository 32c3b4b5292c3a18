// Talks to cuda-gdb through its machine interface.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collect/native/files.hpp"

namespace cuhang::collect::gpu {

// A string, a tuple or a list.
struct Value {
  std::string name;
  std::string text;
  std::vector<Value> members;

  // An empty value if there is no such member.
  const Value& operator[](std::string_view member) const;
};

// One line that the debugger wrote. Its name is its mark and class, as in "^done" or "*stopped", or "~" for text.
Value parse_line(std::string_view line);

// Each function waits for as long as the debugger takes, and throws an Error if that has ended.
class Debugger {
 public:
  Debugger(const std::string& program, const std::vector<std::string>& environment);

  // Lets it quit. It is never signalled: that would crash a program in which it is making a call.
  ~Debugger();
  Debugger(const Debugger&) = delete;
  Debugger& operator=(const Debugger&) = delete;

  // The text of the answer is what the command printed. Throws a refusal as an Error.
  Value ask(const std::string& command);

  // The next time that the program stops or ends.
  Value await_stop();

 private:
  Value next_line();

  pid_t pid_ = 0;
  native::Descriptor socket_;
  std::string unread_;
  std::string last_words_;  // That were not in the machine interface's form.
  std::optional<Value> stop_;
};

}  // namespace cuhang::collect::gpu
