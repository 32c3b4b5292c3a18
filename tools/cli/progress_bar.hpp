// Shows how far a long task has got, on stderr if that is a terminal, and leaves no trace.
#pragma once

#include <chrono>
#include <mutex>
#include <string>

namespace cuhang::cli {

class ProgressBar {
 public:
  ProgressBar(std::string title, std::size_t total);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // From any thread.
  void step();

 private:
  std::string title_;
  std::size_t total_;
  std::mutex mutex_;
  std::size_t done_ = 0;
  std::chrono::steady_clock::time_point next_drawing_;
  bool drawn_ = false;
};

}  // namespace cuhang::cli
