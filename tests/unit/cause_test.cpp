// The rules that say why, their notes, and failures. Each test fits a rule, then changes one fact so that it does not.
#include <cstring>
#include <fstream>
#include <sstream>

#include "collect/program_facts.hpp"
#include "scene.hpp"

namespace cuhang::unit {
namespace {

using diagnose::diagnose;

// Thread 1 waits for a host function, which the driver's thread 2 is running.
Scene callback_scene() {
  Scene scene;
  scene.sync(scene.queue(scene.add_stream(), Action::host_function, "cuLaunchHostFunc"));
  scene.add_thread().stack = scene.add_stack({{program, "publish(void*)", "app.cpp", 9}, {driver}});
  return scene;
}

// "consumer" runs on stream 1. Thread 1 waits for "producer" on stream 2, which has not started.
Scene lazy_scene() {
  Scene scene;
  scene.launch(scene.add_stream(), "consumer()");
  const Position producer = scene.launch(scene.add_stream(), "producer()", 1.5);
  scene.at(producer).progress = Progress::waiting;
  scene.sync(producer);
  return scene;
}

dump::Failure& fail(Scene& scene, const std::string& call, Action action, int result) {
  scene.trigger = dump::Trigger::failure;
  return scene.failures.emplace_back(dump::Failure{.call = {.name = call, .action = action, .result = result}});
}

std::string failed_launch(const dump::Launch& launch) {
  Scene scene;
  fail(scene, "cuLaunchKernel", Action::kernel, 1).launch = launch;
  return diagnose(scene).summary;
}

TEST(GilDeadlock, NeedsTheWaiterToHoldItAndTheDriversThreadToWantIt) {
  Scene scene = callback_scene();
  scene.threads[0].holds_gil = scene.threads[1].waits_for_gil = true;
  EXPECT_EQ(judge(scene), "gil_deadlock cuStreamSynchronize");
  EXPECT_FALSE(has(notes_on(scene), "GIL"));
  scene.threads[0].holds_gil = false;
  EXPECT_EQ(judge(scene), "host_callback publish");
  scene.threads[0].holds_gil = true;
  scene.threads[1].waits_for_gil = false;
  scene.add_thread().waits_for_gil = true;
  EXPECT_EQ(judge(scene), "host_callback publish");
}

TEST(HostCallback, IsNotBlamedWhileItIsStillQueued) {
  Scene scene = stuck_scene();
  scene.threads[0].call->waits_for = scene.queue(1, Action::host_function, "publish(void*)");
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  scene.finish({1, 1}, 3);
  EXPECT_EQ(judge(scene), "host_callback publish");
}

TEST(HostCallback, IsTheOneThatTheDriverIsIn) {
  Scene scene = callback_scene();
  scene.at({1, 1}).name = "waits_its_turn(void*)";
  const Position entered = scene.queue(scene.add_stream(), Action::host_function, "publish(void*)", 1.5);
  EXPECT_EQ(diagnose(scene).operations, std::vector{entered});
}

TEST(HostCallback, IsToldNotToCallCuda) {
  Scene scene = callback_scene();
  EXPECT_FALSE(has(report_of(scene), "is in cuMemFree"));
  scene.threads[1].call = {.name = "cuMemFree", .action = Action::free, .began_at = 3};
  EXPECT_EQ(judge(scene), "host_callback publish");
  EXPECT_TRUE(has(diagnose(scene).chain.back(), "is in cuMemFree, which a host function must not call, at app.cpp:9"));
}

TEST(StreamWait, IsForAnEventOnlyIfNoStreamRecordsIt) {
  Scene scene;
  const Position wait = scene.queue(scene.add_stream(), Action::event_wait, "cuStreamWaitEvent");
  scene.sync(wait);
  EXPECT_EQ(judge(scene), "stream_wait cuStreamWaitEvent");
  scene.at(wait).waits_for = scene.launch(scene.add_stream(), "spin()");
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
}

TEST(StreamWait, IsNotBlamedBehindAKernel) {
  Scene scene = stuck_scene();
  scene.threads[0].call->waits_for = scene.queue(1, Action::value_wait, "cuWaitExternalSemaphoresAsync");
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  scene.finish({1, 1}, 3);
  EXPECT_EQ(judge(scene), "stream_wait cuWaitExternalSemaphoresAsync");
  EXPECT_TRUE(has(diagnose(scene).summary, "an external semaphore"));
}

TEST(ImplicitSync, IsNotASyncOrACopy) {
  Scene scene;
  const Position kernel = scene.launch(scene.add_stream(), "spin()");
  dump::Call& call = scene.enter("cuMemFree", Action::free);
  EXPECT_EQ(judge(scene), "implicit_sync spin");
  call = {.name = "cuCtxSynchronize", .action = Action::sync, .began_at = 2, .context = 1};
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  call = {.name = "cuMemcpyDtoH", .action = Action::copy, .began_at = 2, .waits_for = kernel};
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
}

TEST(ImplicitSync, IsNamedAsSoonAsAnotherWaitForItsKernelIsDue) {
  Scene scene = stuck_scene();
  scene.finish(scene.launch(scene.add_stream(), "other()"), 95);
  scene.enter("cuMemFree", Action::free, 3).context = 1;
  EXPECT_EQ(judge(scene), "implicit_sync spin");
}

TEST(ImplicitSync, HoldsUpACallThatBeganBeforeItsKernel) {
  Scene scene;
  scene.enter("cuMemsetD32Async", Action::fill, 2);
  scene.launch(scene.add_stream(), "spin()", 94);
  EXPECT_EQ(judge(scene), "driver_call_stuck cuMemsetD32Async");
  scene.enter("cuMemFree", Action::free, 95).context = 1;
  EXPECT_EQ(judge(scene), "healthy");
  scene.taken_at = scene.stream(1).checked_at = 104.5;
  EXPECT_EQ(judge(scene), "implicit_sync spin");
}

TEST(ImplicitSync, IsNotBehindAKernelThatCameLater) {
  Scene scene;
  scene.launch(scene.add_stream(), "spin()", 5);
  scene.enter("cuMemFree", Action::free, 2);
  EXPECT_EQ(judge(scene), "driver_call_stuck cuMemFree");
}

TEST(LazyLoad, NeedsAFirstLaunchThatHasNotStarted) {
  Scene scene = lazy_scene();
  EXPECT_EQ(judge(scene), "lazy_load producer");
  EXPECT_EQ(diagnose(scene).operations, (std::vector<Position>{{2, 1}, {1, 1}}));
  scene.at({2, 1}).history = {1, 0.01};
  EXPECT_EQ(judge(scene), "unknown");
  scene.at({2, 1}).history.reset();
  scene.at({2, 1}).progress = Progress::started;
  EXPECT_EQ(judge(scene), "kernel_stuck producer");
}

TEST(LazyLoad, NeedsAnEarlierKernelInTheSameContextAndLazyLoading) {
  Scene eager = lazy_scene();
  eager.settings.environment["CUDA_MODULE_LOADING"] = "EAGER";
  Scene apart = lazy_scene();
  apart.stream(1).context = 2;
  Scene later = lazy_scene();
  later.at({1, 1}).queued_at = 1.8;
  for (const Scene& scene : {eager, apart, later}) EXPECT_EQ(judge(scene), "unknown");
}

TEST(LazyLoad, IsNotAFirstLaunchThatWaitsItsTurn) {
  Scene scene = lazy_scene();
  scene.stream(1).kind = StreamKind::legacy;
  scene.stream(2).kind = StreamKind::blocking;
  scene.at({2, 1}).legacy_sequence = 1;
  EXPECT_EQ(judge(scene), "kernel_stuck consumer");
  EXPECT_TRUE(has(diagnose(scene).chain.at(1), "stream 2 waits for stream 1, as the default stream"));
}

TEST(LazyLoad, CoversALaunchThatBlocksUnlessAnotherCallExplainsIt) {
  Scene scene;
  scene.launch(scene.add_stream(), "consumer()");
  scene.enter("cuLaunchKernel", Action::kernel, 3).kernel = "producer()";
  EXPECT_EQ(judge(scene), "lazy_load producer");
  Scene loaded = scene;
  loaded.threads.front().call->kernel_has_run = true;
  EXPECT_EQ(judge(loaded), "kernel_stuck consumer");
  scene.enter("cuMemcpyDtoH", Action::copy, 2).waits_for = {1, 1};
  EXPECT_EQ(judge(scene), "kernel_stuck consumer");
}

TEST(OpenCapture, IsNoStallWhileItGrows) {
  Scene scene;
  scene.captures.push_back({.thread = 1, .began_at = 1, .added_at = 2, .operations = 1, .last = "fill(int*)"});
  EXPECT_EQ(judge(scene), "capture_open fill");
  EXPECT_EQ(diagnose(scene).notes.size(), 0U);
  scene.captures[0].added_at = 95;
  EXPECT_EQ(judge(scene), "healthy");
}

TEST(Notes, AndChainAreAbsentFromAPlainStuckKernel) {
  Scene scene = stuck_scene();
  scene.settings.environment["CUDA_LAUNCH_BLOCKING"] = "0";
  scene.threads[0].stack = scene.add_stack({{program, "exit_code()"}, {program, "main"}});
  EXPECT_EQ(notes_on(scene), "{}");
  EXPECT_EQ(diagnose(scene).chain.size(), 0U);
}

TEST(Notes, CompareBlocksOnlyIfSomeDoNotFit) {
  Scene scene = stuck_scene();
  scene.at({1, 1}).launch->blocks_that_fit = 4;
  EXPECT_EQ(notes_on(scene), "{}");
  scene.at({1, 1}).launch->grid = {2, 3, 1};
  EXPECT_TRUE(has(notes_on(scene), "6 blocks were launched, and 4 fit"));
}

TEST(Notes, MentionTheGilOnlyIfAnotherThreadWantsIt) {
  Scene scene = stuck_scene();
  scene.threads[0].holds_gil = true;
  EXPECT_EQ(notes_on(scene), "{}");
  scene.add_thread().waits_for_gil = true;
  EXPECT_TRUE(has(notes_on(scene), "Thread 1 holds the GIL while it waits"));
  scene.threads[0].holds_gil = false;
  EXPECT_EQ(notes_on(scene), "{}");
}

TEST(FailedLaunch, NamesOnlyALimitThatItBroke) {
  EXPECT_TRUE(has(failed_launch({{1, 1, 1}, {1, 1, 65}}), "65 deep"));
  EXPECT_TRUE(has(failed_launch({{1, 65536, 1}, {1, 1, 1}}), "65536 blocks in y or z"));
  EXPECT_TRUE(has(failed_launch({{1U << 31U, 1, 1}, {1, 1, 1}}), "2147483648 blocks wide"));
  EXPECT_TRUE(failed_launch({{INT32_MAX, 65535, 65535}, {16, 1, 64}}).ends_with("invalid argument (CUDA error 1)."));
}

TEST(FailedLoad, LosesWorkOnlyUnderALaunchOfTheUsers) {
  Scene scene;
  dump::Failure& failure = fail(scene, "cuLibraryGetKernel", Action::load, 209);
  EXPECT_EQ(judge(scene), "healthy");
  failure.outer_call = "cudaLaunchKernel";
  failure.stack = scene.add_stack({{program, "main"}});
  EXPECT_EQ(judge(scene), "call_failed cudaLaunchKernel");
  failure.stack = scene.add_stack({{"/usr/lib/libcudnn.so.9", "cudnnBackendExecute"}, {program, "main"}});
  EXPECT_EQ(judge(scene), "healthy");
}

TEST(Fault, SparesFinishedWorkOtherGpusAndTheCallThatMetIt) {
  Scene scene;
  scene.finish(scene.launch(scene.add_stream(), "finished()"), 2);
  scene.launch(1, "scatter()");
  scene.queue(1, Action::copy, "cuMemcpyDtoHAsync");
  scene.launch(scene.add_stream(), "elsewhere()");
  scene.stream(2).device = 1;
  fail(scene, "cuLaunchKernel", Action::kernel, 700).call.kernel = "later()";
  EXPECT_EQ(judge(scene), "gpu_fault scatter");
  EXPECT_TRUE(has(diagnose(scene).summary, "cuLaunchKernel only met the error"));
  scene.finish({1, 2}, 3);
  EXPECT_EQ(judge(scene), "gpu_fault cuMemcpyDtoHAsync");
}

TEST(Fault, IsForgottenOnceItsContextHasGone) {
  Scene scene = stuck_scene();
  fail(scene, "cuCtxSynchronize", Action::sync, 700);
  scene.trigger = dump::Trigger::stall;
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  scene.stream(1).error = 700;
  EXPECT_EQ(judge(scene), "gpu_fault spin");
}

std::string fat_binary() {
  std::ostringstream bytes;
  bytes << std::ifstream(FAT_BINARY, std::ios::binary).rdbuf();
  return bytes.str();
}

const std::vector<std::string> built_for = {"sm_75", "sm_80", "compute_80"};

TEST(Architectures, StandOnceForAllFatBinariesOfASection) {
  EXPECT_EQ(collect::architectures_in(fat_binary()), built_for);
  EXPECT_EQ(collect::architectures_in(std::string(24, '\0') + fat_binary() + fat_binary()), built_for);
  EXPECT_EQ(collect::architectures_in(std::string(4096, 'x')).size(), 0U);
}

TEST(Architectures, AreNotInventedForACutSection) {
  const std::string whole = fat_binary();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    for (const std::string& name : collect::architectures_in(whole.substr(0, size)))
      ASSERT_EQ(std::ranges::count(built_for, name), 1) << name << " in " << size << " bytes";
  }
}

TEST(Architectures, SurviveDamagedSizes) {
  constexpr std::size_t headers_size = 48;  // The fat binary's, and the start of its first entry's.
  const std::string whole = fat_binary();
  for (const int byte : {0, 0xff}) {
    for (std::size_t offset = 0; offset < headers_size; ++offset) {
      std::string damaged = whole;
      std::memset(&damaged[offset], byte, 8);
      EXPECT_LE(collect::architectures_in(damaged).size(), built_for.size()) << offset;
    }
  }
}

}  // namespace
}  // namespace cuhang::unit
