#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "collect/gpu/attach.hpp"
#include "collect/gpu/debugger.hpp"
#include "collect/gpu/machine_code.hpp"
#include "dump/error.hpp"
#include "scene.hpp"

namespace cuhang::unit {
namespace {

using collect::gpu::MachineCode;
using dump::Activity;
using Instruction = std::array<std::uint64_t, 2>;

// As cuobjdump prints them.
constexpr Instruction nop{0x0000000000007918, 0x000fc00000000000};
constexpr Instruction barrier{0x0000000000007b1d, 0x000fec0000010000};
constexpr Instruction only_arrive{0x00c1000000007b1d, 0x000fec0000002000};
constexpr Instruction three_back_on_80{0xffffffc000000947, 0x000fea000383ffff};
constexpr Instruction three_back_on_90{0xfffffffc00f00947, 0x000fea000383ffff};
constexpr Instruction volatile_load{0x0000000402007981, 0x000ea4000c1f5900};
constexpr Instruction cached_load{0x0000000402027981, 0x000ea4000c1e1900};
constexpr Instruction store{0x0000000502007986, 0x001fe2000c101904};
constexpr Instruction leave{0x000000000000794d, 0x000fea0003800000};
constexpr Instruction skip_two{0x0000000000087947, 0x000fea0003800000};
constexpr Instruction to_itself{0xfffffffc00fc7947, 0x000fc0000383ffff};
constexpr Instruction swap_at_r2{0x00000008020273a9, 0x000ea200001ee109};  // Its result replaces the address.

MachineCode code(const std::vector<Instruction>& all, unsigned architecture = 90) {
  return {{reinterpret_cast<const char*>(all.data()), all.size() * sizeof(Instruction)}, architecture};
}

TEST(MachineCode, TellsPollingFromOtherLoops) {
  EXPECT_EQ(code({volatile_load, nop, nop, three_back_on_90}).loop_around(16), Activity::poll);
  EXPECT_EQ(code({volatile_load, nop, nop, three_back_on_80}, 80).loop_around(16), Activity::poll);
  EXPECT_EQ(code({cached_load, nop, nop, three_back_on_90}).loop_around(16), Activity::loop);
  EXPECT_EQ(code({volatile_load, store, nop, three_back_on_90}).loop_around(16), Activity::loop);
  EXPECT_EQ(code({volatile_load, nop, nop, three_back_on_90}, 130).loop_around(16), Activity::unknown);
}

TEST(MachineCode, AProbeOfATableIsNoPollButASpinLockIs) {
  constexpr Instruction r7_from_r0{0x0000000400077c12, 0x000fe2000f8ec0ff};
  constexpr Instruction r2_from_r7{0x0000000407027825, 0x000fcc00078e0204};
  constexpr Instruction r0_from_r7{0x0000000107007810, 0x000fe40007ffe0ff};
  constexpr Instruction compare{0x000000090200720c, 0x044fe40003f05270};
  constexpr Instruction seven_back{0xfffffffc00e00947, 0x000fea000083ffff};
  constexpr Instruction r2_from_argument{0x0000000600027c02, 0x000fe20008000f00};
  const auto with = [&](Instruction step) {
    return code({r7_from_r0, nop, r2_from_r7, swap_at_r2, step, compare, compare, seven_back}).loop_around(16);
  };
  EXPECT_EQ(with(r0_from_r7), Activity::loop);
  EXPECT_EQ(with(nop), Activity::poll);
  EXPECT_EQ(code({r2_from_argument, swap_at_r2, nop, three_back_on_90}).loop_around(16), Activity::poll);
  EXPECT_EQ(code({nop, swap_at_r2, nop, three_back_on_90}).loop_around(16), Activity::loop);
}

TEST(MachineCode, CountingInSharedMemoryIsNoPoll) {
  constexpr Instruction count{0x0000000005ff7f8c, 0x0003ec000d80003f};
  constexpr Instruction add_float{0x000000020003738d, 0x000e240001800003};
  constexpr Instruction lock{0x000000020003738d, 0x000e240000000003};
  EXPECT_EQ(code({count, nop, nop, three_back_on_90}).loop_around(16), Activity::loop);
  EXPECT_EQ(code({add_float, nop, nop, three_back_on_90}).loop_around(16), Activity::loop);
  EXPECT_EQ(code({lock, nop, nop, three_back_on_90}).loop_around(16), Activity::poll);
}

TEST(MachineCode, AJumpBackFromCodeOutOfLineIsNoLoop) {
  EXPECT_EQ(code({nop, nop, leave, three_back_on_90}).loop_around(16), Activity::unknown);
}

TEST(MachineCode, AWarpIsAtABarrierOnlyIfItMustHaveJustPassedIt) {
  EXPECT_EQ(code({nop, barrier, nop, store}).barrier_before(48, collect::gpu::Motion::moved), 16);
  EXPECT_EQ(code({barrier, store, nop, store}).barrier_before(48, collect::gpu::Motion::still), std::nullopt);
  EXPECT_EQ(code({nop, only_arrive, nop, store}).barrier_before(48, collect::gpu::Motion::still), std::nullopt);
  EXPECT_EQ(code({barrier, nop, volatile_load, nop, three_back_on_90}).barrier_before(32, collect::gpu::Motion::still),
            std::nullopt);
}

TEST(MachineCode, AWarpThatStaysAtABranchTargetIsAtTheBarrierBeforeIt) {
  const MachineCode join = code({barrier, skip_two, nop, barrier, store});
  EXPECT_EQ(join.barrier_before(64, collect::gpu::Motion::still), 48);
  EXPECT_EQ(join.barrier_before(64, collect::gpu::Motion::unknown), 48);
  EXPECT_EQ(join.barrier_before(64, collect::gpu::Motion::moved), std::nullopt);
  const MachineCode loop = code({barrier, nop, store, nop, three_back_on_90});
  EXPECT_EQ(loop.barrier_before(32, collect::gpu::Motion::still), 0);
  EXPECT_EQ(loop.barrier_before(32, collect::gpu::Motion::unknown), std::nullopt);
  EXPECT_EQ(code({barrier, to_itself}).barrier_before(16, collect::gpu::Motion::still), std::nullopt);
}

TEST(Debugger, ParsesNestedValuesAndEscapes) {
  const auto line = collect::gpu::parse_line(R"(^done,t={body=[row={a="x\"},\303\251"},{a="2"}]},after="\n")");
  EXPECT_EQ(line.name, "^done");
  ASSERT_EQ(line["t"]["body"].members.size(), 2U);
  EXPECT_EQ(line["t"]["body"]["row"]["a"].text, "x\"},é");
  EXPECT_EQ(line["after"].text, "\n");
}

TEST(Debugger, AtTheDeadlineItIsLeftToDetach) {
  const std::string program = testing::TempDir() + "slow-debugger-" + std::to_string(getpid());
  std::ofstream(program) << R"(#!/bin/sh
until [ -e "$0.go" ]; do sleep 0.02; done
echo '*stopped'; echo '(gdb)'
while read -r command; do
  [ "$command" = -target-detach ] && rm -f "$0" "$0.go"
  echo '^done'
done)";
  chmod(program.c_str(), 0700);
  try {
    collect::gpu::attach(getpid(), program, {}, std::chrono::milliseconds(100));
    FAIL();
  } catch (const Error& error) {
    EXPECT_TRUE(has(error.what(), "left to detach"));
  }
  std::ofstream(program + ".go").close();
  for (int tries = 0; tries < 3000 && std::filesystem::exists(program); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_FALSE(std::filesystem::exists(program));
}

dump::RunningKernel& see(Scene& scene, const std::string& name, Activity activity) {
  const std::size_t stack = scene.add_stack({{program, name, "/src/k.cu", 7}});
  if (!scene.inside) scene.inside = {.multiprocessors = 2};
  return scene.inside->kernels.emplace_back(dump::RunningKernel{.name = name,
                                                                .launch = {{4, 1, 1}, {32, 1, 1}},
                                                                .looks = 3,
                                                                .resident_blocks = 2,
                                                                .first_blocks = true,
                                                                .groups = {{stack, activity, 2, 64}}});
}

std::string summary(const Scene& scene) { return diagnose::diagnose(scene).summary; }

TEST(Warps, BlocksAreKeptOutOnlyByAFullGpuThatPolls) {
  Scene scene = stuck_scene();
  dump::RunningKernel& kernel = see(scene, "spin(int*)", Activity::poll);
  EXPECT_TRUE(has(summary(scene), "the other 2 cannot start"));
  kernel.first_blocks = false;
  EXPECT_FALSE(has(summary(scene), "cannot start"));
  kernel.first_blocks = true;
  scene.at({1, 1}).launch->blocks_that_fit = 4;
  EXPECT_FALSE(has(summary(scene), "cannot start"));
  scene.at({1, 1}).launch->blocks_that_fit = 2;
  kernel.groups.front().activity = Activity::loop;
  EXPECT_FALSE(has(summary(scene), "cannot start"));
}

TEST(Warps, MovingWarpsAndEndingBlocksGetNoBlame) {
  Scene scene = stuck_scene();
  dump::RunningKernel& kernel = see(scene, "spin(int*)", Activity::barrier);
  EXPECT_TRUE(has(summary(scene), "Every warp waits at a barrier: 2 at k.cu:7."));
  kernel.groups.front().moved = true;
  EXPECT_FALSE(has(summary(scene), "barrier"));
  kernel.blocks_changed = true;
  EXPECT_TRUE(has(summary(scene), "may only be slow"));
}

TEST(Warps, BesideABarrierOnlyALoopThatMovesIsBlamed) {
  Scene scene = stuck_scene();
  dump::RunningKernel& kernel = see(scene, "spin(int*)", Activity::loop);
  const auto at = [&](std::uint32_t line) { return scene.add_stack({{program, "spin(int*)", "/src/k.cu", line}}); };
  EXPECT_TRUE(has(summary(scene), "It is in a loop at k.cu:7."));
  kernel.groups.push_back({at(8), Activity::barrier, 1, 32});
  EXPECT_FALSE(has(summary(scene), "loop"));
  EXPECT_TRUE(has(summary(scene), "Some warps wait at a barrier at k.cu:8. Others are at k.cu:7"));
  kernel.groups.push_back({at(9), Activity::loop, 1, 32, true});
  EXPECT_TRUE(has(summary(scene), "It is in a loop at k.cu:9."));
}

TEST(Warps, InTheToolkitsHeadersAreAtTheUsersLine) {
  Scene scene = stuck_scene();
  const char* header = "/opt/cuda/targets/x86_64-linux/include/device_atomic_functions.hpp";
  see(scene, "spin(int*)", Activity::loop).groups.front().stack =
      scene.add_stack({{program, "atomicCAS(int*, int, int)", header, 202},
                       {program, "take(int*)", "/src/k.cu", 3},
                       {program, "spin(int*)", "/src/k.cu", 7}});
  EXPECT_TRUE(has(summary(scene), "It is in a loop at k.cu:3 in atomicCAS (from k.cu:7)."));
}

TEST(Warps, AKernelThatIsNotWaitedForDoesNotExplainTheStall) {
  Scene scene = stuck_scene();
  scene.launch(scene.add_stream(), "serve(int*)");
  see(scene, "serve(int*)", Activity::poll);
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  EXPECT_FALSE(has(summary(scene), "polls"));
}

TEST(Warps, TheyTellApartWhatNoMarkerDoes) {
  Scene scene;
  const std::uint64_t stream = scene.add_stream();
  scene.at(scene.launch(stream, "first(int*)")).progress = Progress::unknown;
  scene.at(scene.launch(stream, "second(int*)")).progress = Progress::unknown;
  scene.sync({stream, 2});
  EXPECT_EQ(judge(scene), "kernel_stuck first or second");
  see(scene, "second(int*)", Activity::loop);
  EXPECT_EQ(judge(scene), "kernel_stuck second");
}

}  // namespace
}  // namespace cuhang::unit
