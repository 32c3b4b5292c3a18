// Uses cuhang.h in the way that the argument names.
#include <cerrno>
#include <csignal>

#include "../../shim/api/cuhang.h"
#include "scenario.hpp"

namespace {

void wait_for_kernel(const char* name, unsigned milliseconds) {
  static int gate = 0;
  release(gate, 0);
  launch(load_kernel("spin", name), nullptr, &gate);
  const std::jthread keeper([&] { sleep_ms(milliseconds), release(gate); });
  check(cuCtxSynchronize());
}

void hang() { wait_for_kernel("never_ends", 3'600'000); }

void hang_in_earlier_step() {
  launch(load_kernel("spin", "never_ends"));
  sleep_ms(30);
  cuhang_label("step 2");
  check(cuCtxSynchronize());
}

void checkpoint_then_hang() {
  {
    const CuhangSection outer(1000);
    for (int inner = 0; inner < 100; ++inner) cuhang_end_section(cuhang_begin_section(1));
    wait_for_kernel("checkpoint", 1500);
    sleep_ms(1500);
  }
  say("saved");
  hang();
}

void hang_beside_sections() {
  std::thread([] {
    for (;; sleep_ms(100)) CuhangSection(1000);
  }).detach();
  hang();
}

void dump_often() {
  launch(load_kernel("add", "work"));
  check(cuCtxSynchronize());
  int saved = 0;
  errno = EDOM;
  for (int round = 0; round < 10; ++round) saved += cuhang_dump();
  expect(errno == EDOM && dlerror() == nullptr);
  std::printf("%d saved\n", saved);
}

void launch_for_ever() {
  for (CUfunction step = load_kernel("sleep", "iterate");; check(cuCtxSynchronize())) launch(step, nullptr, nullptr, 5);
}

void hang_in_section() {
  const CuhangSection section(1.5);
  hang();
}

void dump_on_signal() {
  std::signal(SIGUSR1, [](int) { say(cuhang_dump() != 0 ? "dumped" : "no dump"); });
  hang();
}

}  // namespace

int main(int count, char** arguments) {
  cuhang_label(count > 2 ? arguments[2] : "step 1");
  use_device();
  choose<Scenario>(arguments[1], {{"hang", hang},
                                  {"launch_for_ever", launch_for_ever},
                                  {"hang_in_earlier_step", hang_in_earlier_step},
                                  {"checkpoint_then_hang", checkpoint_then_hang},
                                  {"hang_beside_sections", hang_beside_sections},
                                  {"hang_in_section", hang_in_section},
                                  {"dump_often", dump_often},
                                  {"dump_on_signal", dump_on_signal}})();
}
