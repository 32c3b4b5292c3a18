#include <csignal>

#include "scene.hpp"

namespace cuhang::unit {
namespace {

using dump::Compiler;
using dump::State;

constexpr std::uint64_t megabyte = 1 << 20;

// Thread 1 has been in clBuildProgram all night. It was glimpsed at these times, always in one short loop.
Scene building(std::initializer_list<double> times) {
  Scene scene;
  scene.taken_at = std::rbegin(times)[0];
  scene.enter("clBuildProgram", Action::compile);
  scene.threads[0].state = "running";
  const std::size_t stack = scene.add_stack({{"/usr/lib/libnvidia-nvvm.so.4"}, {program, "main"}});
  dump::Compilation& compilation =
      scene.compilations.emplace_back(dump::Compilation{Compiler::opencl, "clBuildProgram", 7, 1, 2});
  for (const double at : times) compilation.glimpses.push_back({at, at, 500 * megabyte, 8, 2, true, stack});
  return scene;
}

State state_of(const Scene& scene) {
  EXPECT_EQ(judge(scene), "compiling clBuildProgram");
  return diagnose::diagnose(scene).state;
}

TEST(Compiling, OnlyALongStayInOneLoopIsStuck) {
  EXPECT_EQ(state_of(building({60, 120, 3600})), State::stuck);
  EXPECT_TRUE(has(report_of(building({60, 120, 3600})), "is looping"));
  EXPECT_EQ(state_of(building({60, 120, 240})), State::slow);

  Scene roaming = building({60, 120, 3600});
  roaming.compilations[0].glimpses[1].tight = false;
  EXPECT_EQ(state_of(roaming), State::slow);

  Scene growing = building({60, 120, 3600});
  growing.compilations[0].glimpses[2].resident_bytes += 50 * megabyte;
  EXPECT_EQ(state_of(growing), State::slow);
  EXPECT_TRUE(has(report_of(growing), "It is working"));
}

TEST(Compiling, ASleeperIsBlockedUnlessItHasWorkedSinceTheLastGlimpse) {
  Scene scene = building({60, 120});
  scene.threads[0].state = "sleeping";
  EXPECT_EQ(state_of(scene), State::slow);
  scene.compilations[0].glimpses[1].cpu_seconds = 60;
  EXPECT_EQ(state_of(scene), State::stuck);
}

TEST(Compiling, HidesNoStuckKernelThatAnotherThreadWaitsFor) {
  Scene scene = building({100});
  scene.sync(scene.launch(scene.add_stream(), "spin(int*)"));
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
}

TEST(Compiling, AChildExplainsNoStuckDriverCall) {
  Scene scene;
  scene.enter("cuInit", Action::other);
  scene.compilations.push_back({Compiler::program, "ptxas", 8, 8, 2});
  EXPECT_EQ(judge(scene), "driver_call_stuck cuInit");
}

TEST(Crash, OnlyAnAccessJustBelowTheStackIsAnOverflow) {
  const auto summary_for = [](std::uint64_t address, std::uint64_t stack_pointer) {
    Scene scene;
    scene.process.name = "cicc";
    scene.crash = {
        .signal = SIGSEGV, .code = SEGV_MAPERR, .fault = {{address, stack_pointer, 0x7000'0000, 0x7080'0000}}};
    EXPECT_EQ(judge(scene), "crash cicc");
    return diagnose::diagnose(scene).summary;
  };
  EXPECT_TRUE(has(summary_for(0x6fff'fff8, 0x7000'0000), "was a stack overflow"));
  EXPECT_TRUE(has(summary_for(0x6f00'0010, 0x6f00'0000), "was a stack overflow"));
  EXPECT_TRUE(has(summary_for(0x6fff'fff8, 0x7070'0000), "not a stack overflow"));
  EXPECT_TRUE(has(summary_for(0x7080'0008, 0x7070'0000), "not a stack overflow"));
}

TEST(Crash, KeepsTheStallThatCameBeforeIt) {
  Scene scene = stuck_scene();
  scene.crash = {.signal = SIGKILL};
  EXPECT_EQ(judge(scene), "crash app");
  EXPECT_TRUE(has(notes_on(scene), "Kernel spin"));
}

}  // namespace
}  // namespace cuhang::unit
