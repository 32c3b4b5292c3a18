// The CUDA worker. It reads a row's name from each line of its input, and answers "= VALUE" or "! REASON".
#include <unistd.h>

#include <cstdio>
#include <iostream>

#include "harness.cuh"

namespace bench {
namespace {

void answer(double value) {
  std::printf("= %.9g\n", value);
  std::fflush(stdout);
}

void serve(const Rows& rows) {
  std::string current;
  Sampler sample;
  for (std::string name; std::getline(std::cin, name); current = name) {
    if (!rows.contains(name)) fail("no row is named " + name);
    if (name != current) {
      sample = nullptr;
      sample = rows.at(name)();
    }
    const double value = sample();
    drain();
    answer(value);
  }
}

}  // namespace

void fail(const std::string& reason) {
  std::printf("! %s\n", reason.c_str());
  std::fflush(stdout);
  _exit(1);
}

}  // namespace bench

int main() {
  using namespace bench;
  launch_empty(cudaStreamLegacy);
  drain();
  answer(0);  // Ready.

  Rows rows;
  add_launch_rows(rows);
  add_gpu_time_rows(rows);
  add_call_rows(rows);
  add_shape_rows(rows);
  add_footprint_rows(rows);
  serve(rows);
}
