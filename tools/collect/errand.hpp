// Work done in a child process, which may crash or hang without taking this one along.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>

#include "collect/native/files.hpp"

namespace cuhang::collect {

class Errand {
 public:
  explicit Errand(const std::function<std::string()>& work);
  ~Errand();  // Ends the child if it is still at work.
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;

  // Returns whether the child is done.
  bool wait(std::chrono::milliseconds patience);

  // Once it is done. Throws an Error if it failed.
  std::string result();

  // The child is neither ended nor waited for.
  void abandon() { child_ = 0; }

 private:
  pid_t child_ = 0;
  native::Descriptor pipe_;
  std::string received_;
};

}  // namespace cuhang::collect
