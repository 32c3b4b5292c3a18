// The stall rules and the verdicts. Most tests take a dump that fits a rule, then change one fact so that it does not.
#include "diagnose/stalls.hpp"
#include "record/layout.hpp"
#include "scene.hpp"

namespace cuhang::unit {
namespace {

using diagnose::diagnose;

// Another stream has just finished something, which rules out the second stall rule.
void keep_busy(Scene& scene) { scene.finish(scene.launch(scene.add_stream(), "other()", 98), 99); }

TEST(WaitingThread, BlamesTheFirstUnfinishedKernel) {
  Scene scene;
  const auto stream = scene.add_stream();
  scene.finish(scene.launch(stream, "before()"), 5);
  const Position stuck = scene.launch(stream, "void ns::spin<4>(int*)");
  scene.at(stuck).history = {8412, 0.03};
  scene.sync(scene.launch(stream, "after()"));
  const dump::Verdict verdict = diagnose(scene);
  EXPECT_EQ(judge(scene), "kernel_stuck ns::spin<4>");
  EXPECT_EQ(verdict.state, dump::State::stuck);
  EXPECT_EQ(verdict.stuck_for, 95);
  EXPECT_EQ(verdict.operations, std::vector{stuck});
  EXPECT_TRUE(has(verdict.summary, "Its 8,412 earlier launches each took under 0.1 s."));
  ASSERT_EQ(verdict.waiters.size(), 1U);
  EXPECT_EQ(verdict.waiters[0].call, "cuStreamSynchronize");
}

TEST(WaitingThread, IsNotStuckWhileItsQueueAdvances) {
  Scene scene = stuck_scene();
  scene.threads[0].call->waits_for = scene.launch(1, "next()");
  scene.finish({1, 1}, 90.5);
  EXPECT_EQ(judge(scene), "healthy");
  EXPECT_EQ(diagnose::assess(scene, 10, 0).next_due, 100.5);
  scene.finish({1, 1}, 90);
  EXPECT_EQ(judge(scene), "kernel_stuck next");
}

TEST(WaitingThread, IsNotExcusedByUnrelatedProgress) {
  Scene scene = stuck_scene();
  keep_busy(scene);
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  scene.threads[0].call->began_at = 91;
  EXPECT_EQ(judge(scene), "healthy");
}

TEST(WaitingThread, InAContextSyncWaitsOnlyForEarlierWorkOfThatContext) {
  Scene scene;
  const Position kernel = scene.launch(scene.add_stream(), "spin()");
  scene.enter("cuCtxSynchronize", Action::sync).context = 1;
  keep_busy(scene);
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  scene.stream(1).context = 2;
  EXPECT_EQ(judge(scene), "unknown");
  scene.stream(1).context = 1;
  scene.at(kernel).queued_at = 2.2;  // By a thread that may have reached the driver first.
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  scene.at(kernel).queued_at = 3.2;
  EXPECT_EQ(judge(scene), "driver_call_stuck cuCtxSynchronize");
}

TEST(WaitingThread, WaitsForWhatOvertookItOnItsStream) {
  for (const StreamKind kind : {StreamKind::non_blocking, StreamKind::blocking, StreamKind::legacy}) {
    Scene scene;
    scene.sync({scene.add_stream(kind), 0});
    const Position first = scene.launch(1, "first()", 2.2);
    const Position second = scene.launch(1, "second()", 2.2);
    EXPECT_EQ(judge(scene), "kernel_stuck first");
    scene.finish(first, 95);
    EXPECT_EQ(judge(scene), "healthy");
    scene.finish(first, 4);
    scene.at(second).queued_at = 3.2;
    EXPECT_EQ(judge(scene), "driver_call_stuck cuStreamSynchronize");
  }
}

TEST(WaitingThread, IsNamedOnlyIfItWaitsForTheCulprit) {
  Scene scene = stuck_scene();
  scene.sync(scene.launch(scene.add_stream(), "second()", 3), 4);
  scene.sync({1, 1}, 5);
  const dump::Verdict verdict = diagnose(scene);
  EXPECT_EQ(verdict.culprit, "spin");
  ASSERT_EQ(verdict.waiters.size(), 2U);
  EXPECT_EQ(verdict.waiters[1].thread, 3);
}

TEST(WaitingThread, DoesNotLeaveItsCaptureOpenWhileWorkAheadAdvances) {
  Scene scene;
  const Position step = scene.launch(scene.add_stream(), "step()");
  scene.launch(step.stream, "step()");
  scene.finish(step, 99);
  scene.enter("cuEventRecord", Action::event_record);
  scene.captures.push_back({.thread = 1, .began_at = 1, .added_at = 2, .operations = 1, .last = "add()"});
  EXPECT_EQ(judge(scene), "healthy");
  scene.threads[0].call.reset();
  EXPECT_EQ(judge(scene), "capture_open add");
}

TEST(Poll, CountsAsWaitingOnlyWhileItGoesOn) {
  const auto polled = [](double first, double last) {
    Scene scene;
    scene.poll(scene.launch(scene.add_stream(), "spin()"), first, last);
    keep_busy(scene);
    return scene;
  };
  EXPECT_EQ(judge(polled(2, 100)), "kernel_stuck spin");
  EXPECT_TRUE(diagnose(polled(2, 100)).waiters.at(0).polls);
  EXPECT_EQ(judge(polled(2, 80)), "healthy");
  EXPECT_EQ(judge(polled(95, 100)), "healthy");
  EXPECT_EQ(judge(polled(89, 91)), "healthy");
}

TEST(UnawaitedWork, IsAStallOnlyIfNothingAtAllFinishes) {
  Scene scene;
  scene.launch(scene.add_stream(), "void ns::serve<2>(int*)");
  scene.launch(scene.add_stream(), "just_queued()", 99);
  EXPECT_EQ(judge(scene), "kernel_stuck ns::serve<2>");
  EXPECT_TRUE(has(notes_on(scene), "CUHANG_IGNORE_KERNELS=serve"));
  EXPECT_EQ(notes_on(stuck_scene()), "{}");
  keep_busy(scene);
  EXPECT_EQ(judge(scene), "healthy");
}

TEST(UnawaitedWork, YieldsToAThreadThatIsStuck) {
  Scene scene;
  scene.enter("cuModuleLoad", Action::load);
  scene.launch(scene.add_stream(), "serve()", 3);
  EXPECT_EQ(judge(scene), "driver_call_stuck cuModuleLoad");
}

TEST(IgnoredKernel, MatchesAnySpellingOfItsName) {
  Scene scene = stuck_scene("void ns::serve<2>(int*)");
  for (const char* pattern : {"serve", "ns::serve<2>", "*serv*", "void ns::serve<2>(int*)"}) {
    scene.settings.ignore_kernels = {"other", pattern};
    EXPECT_EQ(judge(scene), "healthy") << pattern;
  }
  scene.settings.ignore_kernels = {"serv", "Serve", "ns"};
  EXPECT_EQ(judge(scene), "kernel_stuck ns::serve<2>");
}

TEST(IgnoredKernel, ExcusesNeitherAnotherKernelNorAFreeBehindIt) {
  Scene scene;
  scene.settings.ignore_kernels = {"serve"};
  scene.launch(scene.add_stream(), "serve()");
  Scene freeing = scene;
  freeing.enter("cuMemFree", Action::free).context = 1;
  EXPECT_EQ(judge(freeing), "implicit_sync serve");
  scene.enter("cuCtxSynchronize", Action::sync).context = 1;
  EXPECT_EQ(judge(scene), "healthy");
  scene.launch(scene.add_stream(), "spin()");
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
}

TEST(SilentMarkers, BlameNoKernel) {
  Scene scene = stuck_scene();
  scene.stream(1).checked_at = 12;
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  scene.stream(1).checked_at = 11;
  EXPECT_EQ(judge(scene), "unknown");
  EXPECT_TRUE(has(diagnose(scene).summary, "give no answer"));
  scene.threads.clear();
  scene.stream(1).checked_at = 10;
  EXPECT_EQ(diagnose(scene).state, dump::State::ok);
}

TEST(SilentMarkers, YieldToWorkThatIsSeenToStandStill) {
  Scene scene;
  const Position unmarked = scene.launch(scene.add_stream(StreamKind::per_thread), "long_finished()", 0.5);
  scene.at(unmarked).progress = Progress::unknown;
  scene.stream(1).checked_at = 0;
  scene.launch(scene.add_stream(), "spin()");
  scene.enter("cuMemFree", Action::free).context = 1;
  EXPECT_EQ(judge(scene), "implicit_sync spin");
}

TEST(SilentMarkers, RaiseNoAlarmBehindWorkThatAdvances) {
  Scene scene;
  const Position unmarked = scene.launch(scene.add_stream(StreamKind::per_thread), "long_finished()");
  scene.stream(1).checked_at = 0;
  scene.enter("cuMemcpyDtoDAsync", Action::copy).waits_for = unmarked;
  EXPECT_EQ(judge(scene), "unknown");
  EXPECT_TRUE(has(diagnose(scene).summary, "Candidates: long_finished."));
  const Position step = scene.launch(scene.add_stream(), "step()");
  scene.launch(step.stream, "step()");
  scene.finish(step, 99);
  EXPECT_EQ(judge(scene), "healthy");
}

TEST(SilentMarkers, GetAMomentToAnswer) {
  Scene scene = stuck_scene();
  scene.taken_at = 12.1;
  scene.process.worked_at = 2;
  scene.stream(1).checked_at = 11.9;
  const diagnose::Assessment assessment = diagnose::assess(scene, 10, 0);
  EXPECT_TRUE(assessment.stalls.empty());
  EXPECT_LT(assessment.next_due, 12.2);
}

TEST(StoppedTime, DoesNotCount) {
  Scene scene = stuck_scene();
  scene.process.resumed_at = 91;
  EXPECT_EQ(judge(scene), "healthy");
  scene.process.resumed_at = 85;
  EXPECT_EQ(diagnose(scene).stuck_for, 15);
}

TEST(Request, ShortensTheTimeout) {
  Scene scene = stuck_scene();
  scene.settings.timeout = 600;
  EXPECT_EQ(judge(scene), "healthy");
  scene.trigger = dump::Trigger::request;
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
}

TEST(Recovery, KeepsTheCulprit) {
  Scene scene = stuck_scene();
  scene.recovered_at = 122;
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  EXPECT_EQ(diagnose(scene).state, dump::State::recovered);
  EXPECT_EQ(diagnose(scene).stuck_for, 120);
}

TEST(Candidates, AreAllNamedWhereNoMarkerTellsThemApart) {
  Scene scene = stuck_scene();
  const Position record = scene.queue(1, Action::event_record, "cuEventRecord");
  const Position second = scene.launch(1, "second()");
  scene.launch(1, "third()");
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  for (const Position& position : {Position{1, 1}, record, second}) scene.at(position).progress = Progress::unknown;
  EXPECT_EQ(judge(scene), "kernel_stuck spin or second");
  EXPECT_EQ(diagnose(scene).operations.size(), 3U);
}

TEST(DroppedOperations, AreNotMistakenForTheNextListedOne) {
  Scene scene = stuck_scene();
  scene.at(scene.launch(1, "listed()")).dropped_before = 1;
  scene.stream(1).operations.erase(scene.stream(1).operations.begin());
  EXPECT_EQ(judge(scene), "unknown");
  EXPECT_TRUE(has(diagnose(scene).summary, "no room for"));
  EXPECT_TRUE(diagnose(scene).operations.empty());
}

TEST(OtherWork, IsBlamedOnlyIfItRunsOnTheGpu) {
  const std::vector<std::tuple<Action, const char*, const char*, const char*>> cases = {
      {Action::graph, "cuGraphLaunch", "kernel_stuck cuGraphLaunch", "The graph queued by cuGraphLaunch"},
      {Action::copy, "cuMemcpyAsync", "kernel_stuck cuMemcpyAsync", "The copy queued by cuMemcpyAsync"},
      {Action::host_function, "cuLaunchHostFunc", "host_callback cuLaunchHostFunc", "has not returned"},
      {Action::value_wait, "cuStreamWaitValue32", "stream_wait cuStreamWaitValue32", "is held by"},
      {Action::event_record, "cuEventRecord", "unknown", "not getting past cuEventRecord."},
  };
  for (const auto& [action, call, verdict, summary] : cases) {
    Scene scene;
    scene.queue(scene.add_stream(), action, call);
    scene.sync(scene.launch(1, "innocent()"));
    EXPECT_EQ(judge(scene), verdict);
    EXPECT_TRUE(has(diagnose(scene).summary, summary));
  }
}

TEST(BlockedLaunch, IsExplainedByAFullQueue) {
  Scene scene;
  scene.add_stream();
  for (int i = 0; i < 999; ++i) scene.launch(1, "spin()");
  scene.enter("cuLaunchKernel", Action::kernel).waits_for = Position{1, 999};
  EXPECT_EQ(notes_on(scene), "{}");
  scene.launch(1, "spin()");
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  EXPECT_TRUE(has(notes_on(scene), "Its queue is full"));
}

TEST(BlockedLaunch, BlamesItsOwnKernelOnlyIfLaunchesBlock) {
  Scene scene;
  scene.enter("cuLaunchKernel", Action::kernel).kernel = "spin(int*)";
  scene.settings.environment["CUDA_LAUNCH_BLOCKING"] = "1";
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
  scene.settings.environment["CUDA_LAUNCH_BLOCKING"] = "0";
  EXPECT_EQ(judge(scene), "driver_call_stuck cuLaunchKernel");
}

TEST(DriverCall, IsStuckIfNoWorkExplainsIt) {
  Scene scene;
  scene.enter("cudaMalloc", Action::allocate);
  scene.threads[0].inner_call = {.name = "cuMemAlloc", .action = Action::allocate, .began_at = 2};
  EXPECT_EQ(judge(scene), "driver_call_stuck cuMemAlloc");
  EXPECT_TRUE(has(diagnose(scene).summary, "called by cudaMalloc"));
  scene.launch(scene.add_stream(), "spin()");
  scene.threads[0].file = "/dev/nvidiactl";
  EXPECT_EQ(judge(scene), "implicit_sync spin");
  scene.threads[0].file = "/home/user/.nv/ComputeCache/index";
  EXPECT_EQ(judge(scene), "driver_call_stuck cuMemAlloc");
  EXPECT_TRUE(has(diagnose(scene).summary, "ComputeCache"));
}

TEST(NoStall, IsHealthyOnlyWithARecordAndNoFault) {
  Scene scene;
  scene.finish(scene.launch(scene.add_stream(), "done()"), 2);
  EXPECT_EQ(judge(scene), "healthy");
  Scene faulted = scene;
  faulted.launch(1, "crash()");
  faulted.stream(1).error = 700;
  EXPECT_EQ(judge(faulted), "unknown");
  EXPECT_EQ(diagnose(faulted).state, dump::State::ok);
  scene.process.recorded = false;
  EXPECT_EQ(judge(scene), "unknown");
}

TEST(FullRecord, OfThreadsThatWaitForEveryStream) {
  Scene scene;
  scene.settings.ignore_kernels = {"serve*"};
  const std::string arguments = "<" + std::string(400, 'T') + ">(int*)";
  while (scene.streams.size() < record::max_streams) scene.add_stream(StreamKind::blocking);
  for (std::size_t i = 0; i < record::max_operations; ++i)
    scene.launch(i % record::max_streams + 1, (i == 0 ? "void serve" : "void spin") + arguments);
  while (scene.threads.size() < record::max_threads) scene.enter("cuCtxSynchronize", Action::sync).context = 1;
  const dump::Verdict verdict = diagnose(scene);
  EXPECT_EQ(verdict.operations, (std::vector{Position{2, 1}}));
  EXPECT_EQ(verdict.waiters.size(), record::max_threads);
  EXPECT_LT(std::ranges::count(render::report(scene, verdict, render::Detail::brief, {}), '\n'), 30);
}

TEST(FullRecord, OfStreamsThatWaitForEachOther) {
  Scene scene;
  Position last = scene.launch(scene.add_stream(), "spin()");
  while (scene.streams.size() < record::max_streams) last = scene.wait_for_event(scene.add_stream(), last);
  while (scene.threads.size() < record::max_threads) scene.sync(last);
  EXPECT_EQ(judge(scene), "kernel_stuck spin");
}

}  // namespace
}  // namespace cuhang::unit
