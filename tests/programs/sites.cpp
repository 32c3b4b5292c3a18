// Launches from stacks that a cache could confuse, once to fill it and again behind a stuck kernel.
// Each launch's value is a digest of the lines that led to it, for the test to compare with the recorded stack.
#include <alloca.h>

#include "scenario.hpp"

// So that the optimised build has the same frames, and makes no tail calls.
#ifdef __clang__
#define FRAME [[gnu::noinline]]
#else
#define FRAME [[gnu::noipa]]
#endif

namespace {

struct KeepFrame {
  ~KeepFrame() { asm volatile(""); }
};

CUfunction probe = nullptr;

int via(int trail, int line = __builtin_LINE()) { return (trail * 131 + line) % 1000003; }

FRAME void helper(int trail) {
  const KeepFrame keep;
  launch(probe, nullptr, nullptr, via(trail));
}

FRAME void first_caller(int trail) {
  const KeepFrame keep;
  helper(via(trail));
}

FRAME void second_caller(int trail) {
  const KeepFrame keep;
  helper(via(trail));
}

FRAME void two_callers() {
  for (int i = 0; i < 3; ++i) {
    first_caller(via(0));
    second_caller(via(0));
  }
}

// The room is left as it was, with the return addresses of earlier calls in it.
FRAME void elastic(int trail, int bytes) {
  const KeepFrame keep;
  void* room = alloca(bytes);
  asm volatile("" : : "r"(room) : "memory");
  helper(via(trail));
}

FRAME void detour(int trail, int /*bytes*/) {
  const KeepFrame keep;
  char room[512];
  asm volatile("" : : "r"(room) : "memory");
  elastic(via(trail), 16);
}

// At one of the sizes the direct route is as high as the detour, and all of the detour's words are still in place.
FRAME void stale_addresses() {
  for (int turn = 0; turn < 64; ++turn) {
    void (*volatile route)(int, int) = turn % 2 == 0 ? detour : elastic;
    route(via(0), 384 + turn / 2 * 16);
  }
}

FRAME void recurse(int trail, int depth) {
  const KeepFrame keep;
  if (depth > 0) recurse(via(trail), depth - 1);
  helper(via(trail));
}

FRAME void recursion() {
  const KeepFrame keep;
  recurse(via(0), 40);
}

FRAME void fork_paths(int trail, int depth) {
  const KeepFrame keep;
  if (depth == 0) helper(via(trail));
  if (depth == 0) return;
  fork_paths(via(trail), depth - 1);
  fork_paths(via(trail), depth - 1);
}

FRAME void many_sites() {
  const KeepFrame keep;
  fork_paths(via(0), 9);
}

FRAME void bury(int depth) {
  const KeepFrame keep;
  if (depth > 0) bury(depth - 1);
  if (depth == 0) two_callers();
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2);
  const auto scenario = choose<Scenario>(argv[1], {{"two_callers", two_callers},
                                                   {"stale_addresses", stale_addresses},
                                                   {"recursion", recursion},
                                                   {"many_sites", many_sites},
                                                   {"deep", [] { bury(200); }}});
  use_device();
  probe = load_kernel("add", "_Z5probePii");
  CUfunction gatekeeper = load_kernel("spin", "gatekeeper");
  int gate = 0;
  for (int round = 0; round < argc; ++round) {  // A bound that the compiler cannot unroll into two call sites.
    launch(gatekeeper, nullptr, &gate, round);
    scenario();
    check(cuCtxSynchronize());
  }
}
