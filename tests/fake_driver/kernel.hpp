// Kernels are behaviours of the host. An image is text: a behaviour and a kernel's name on each line.
// Every kernel takes `(int* word, int value)`. The sizes of further parameters may follow the behaviour: `spin,4,8`.
//
//   add NAME     adds the value to the word, if there is one, and finishes at once
//   sleep NAME   takes that many milliseconds
//   spin NAME    runs until the word holds the value; for ever if there is no word
//   meet NAME    adds one to the word, and runs until `value` kernels have, however often it is used
//   hog NAME     the same, and it holds every multiprocessor, so that no other kernel of its context can begin
//   fault NAME   makes an illegal access: at once, or when the word holds the value if there is one
//   heavy NAME   adds, with so many registers that a block can have only 512 threads
//   alien NAME   was built for another GPU, and cannot be had from its module or library
#pragma once

#include <cuda.h>

#include <string>
#include <vector>

#include "queue.hpp"

namespace cuhang::fake {

enum class Behaviour { add, sleep, spin, meet, hog, fault, heavy, alien };

struct Kernel {
  Behaviour behaviour = Behaviour::add;
  std::string name;
  std::vector<std::size_t> parameter_sizes;
  int dynamic_shared_limit = 48 * 1024;

  [[nodiscard]] int registers() const { return behaviour == Behaviour::heavy ? 128 : 32; }
  [[nodiscard]] int most_threads() const;
};

std::vector<Kernel> parse_image(const void* image);
Work kernel_work(Behaviour behaviour, void** parameters, Context& context);

}  // namespace cuhang::fake

// A CUkernel points to one of these too, because a launch accepts either.
struct CUfunc_st {
  cuhang::fake::Kernel kernel;
  bool loaded = false;
  cuhang::fake::Context* context = nullptr;  // Null for a CUkernel, which serves every context.
  CUlibrary library = nullptr;               // Of a CUkernel.
  bool on_gpu = false;                       // Lazy loading has nothing left to do for it.
};
