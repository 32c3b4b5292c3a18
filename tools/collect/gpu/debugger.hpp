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
  // Begins to attach.
  Debugger(pid_t target, const std::string& program, const std::vector<std::string>& environment);

  // Has it detach and quit. It is never signalled: that would crash a program in which it is making a call.
  ~Debugger();
  Debugger(const Debugger&) = delete;
  Debugger& operator=(const Debugger&) = delete;

  // Throws an Error with the reason if the attach has failed.
  void await_attach();

  // The text of the answer is what the command printed. Throws a refusal as an Error.
  Value ask(const std::string& command);

  // The next time that the program stops or ends.
  Value await_stop();

 private:
  void send_line(const std::string& command);
  Value next_line();

  pid_t pid_ = 0;
  native::Descriptor socket_;
  std::string unread_;
  std::string last_words_;  // That were not an answer.
  std::optional<Value> stop_;
};

}  // namespace cuhang::collect::gpu
