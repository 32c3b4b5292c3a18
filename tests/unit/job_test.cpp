// The verdicts about a job. Most tests take dumps that fit a rule, then change one fact so that they do not.
#include "job_scene.hpp"

namespace cuhang::unit {
namespace {

TEST(MissingRank, IsShownWithWhatItDoesInstead) {
  JobScene job = without_rank_1();
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  EXPECT_EQ(job.result().verdict.ranks, std::vector{1});
  EXPECT_EQ(job.result().verdict.stuck_for, 99);
  EXPECT_TRUE(has(job.summary(), "Rank 1 has not reached AllReduce #1, in which ranks 0, 2 wait."));
  EXPECT_TRUE(has(job.summary(), "in step (train.py:10), sleeps"));
  EXPECT_TRUE(has(job.report(), "at train.py:20 in step"));
  EXPECT_EQ(job.reduce({1}).verdict(), "collective_stuck AllReduce #1");
}

TEST(OwnVerdict, IsThatOfAStuckKernelAndNotOfAnotherProcessThatWaitsForAnEvent) {
  JobScene job(2);
  job[0].queue(1, Action::event_wait, "cuStreamWaitEvent");
  job[0].wait();
  EXPECT_EQ(job.verdict(), "stream_wait cuStreamWaitEvent on rank 0");
  job[1].launch(1, "produce()");
  EXPECT_EQ(job.verdict(), "kernel_stuck produce on rank 1");
  EXPECT_TRUE(has(job.report(), "Held by a wait for an event or a value from outside: rank 0."));
}

TEST(MissingRank, IsNotBlamedForAWaitThatHasJustBegun) {
  JobScene job(2);
  job[0].collective().queued_at = job[0].process.active_at = job[1].process.active_at = 99.9;
  job[0].at({1, 1}).queued_at = 99.9;
  EXPECT_EQ(job.verdict(), "ok healthy");
}

TEST(MissingRank, StandsInARangeWithItsLike) {
  JobScene job = JobScene(8).reduce({0, 1, 2, 3});
  EXPECT_EQ(job.verdict(), "rank_missing ranks 4-7");
  job[5].process.state = ProcessState::ended;
  EXPECT_EQ(job.verdict(), "rank_missing rank 5");
  EXPECT_TRUE(has(job.report(), "Also late: ranks 4, 6-7."));
}

TEST(MissingRank, MayHaveDiedOrBeenStoppedInsideTheCollective) {
  JobScene job = all_inside();
  job[1].process.state = ProcessState::ended;
  job[1].taken_at = 1.2;
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  EXPECT_TRUE(has(job.summary(), "has died"));
  job[1].process.state = ProcessState::stopped;
  EXPECT_TRUE(has(job.report(), "kill -CONT 101"));
}

TEST(MissingRank, IsNotOneThatWasEndedAfterWaitingLong) {
  JobScene job = without_rank_1();
  job[2].process.state = ProcessState::ended;
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  EXPECT_EQ(job.reduce({1}).verdict(), "rank_missing rank 2");
  for (Rank& rank : job) rank.process.state = ProcessState::ended;
  EXPECT_EQ(job.verdict(), "collective_stuck AllReduce #1");
}

TEST(MissingRank, MayHaveGoneJustAfterItsOwnPart) {
  JobScene job = all_inside();
  job[1].complete(last_of(job[1]));
  job[1].main().call.reset();
  EXPECT_EQ(job.verdict(), "collective_stuck AllReduce #1");
  job[1].process.state = ProcessState::ended;
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  EXPECT_TRUE(has(job.report(), "which last queued work"));
  job[1].process.exiting = true;
  EXPECT_TRUE(has(job.summary(), "has exited"));
  last_of(job[1]).count = last_of(job[0]).count = 1;
  EXPECT_EQ(job.verdict(), "collective_mismatch rank 2");
}

TEST(MissingRank, WithoutADumpIsOnlySuspected) {
  JobScene job = JobScene(4).reduce({0, 1, 2});
  job.pop_back();
  EXPECT_EQ(job.verdict(), "rank_missing rank 3");
  EXPECT_TRUE(has(job.summary(), "a missing dump does not prove that"));
  job[1] = Rank(1, 4);
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  EXPECT_TRUE(has(job.report(), "There is no dump of rank 3."));
}

TEST(MissingRank, WithoutADumpIsNamedInItsCommunicatorIfNothingElseTells) {
  JobScene job(6);
  job[2].join("pair", 0, 2);
  job[2].collective("AllReduce", 1);
  job.pop_back();
  EXPECT_EQ(job.verdict(), "rank_missing rank 5");
  job.pop_back();
  EXPECT_EQ(job.verdict(), "rank_missing rank 1 of communicator pair");
}

TEST(MissingRank, ShowsItsLastErrorAndItsTeardown) {
  JobScene job = without_rank_1();
  job[1].change(Membership::leaving, "ncclCommDestroy");
  job[1].communicators[0].error = "ncclInvalidUsage";
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  EXPECT_TRUE(has(job.summary(), "It is in ncclCommDestroy on communicator world. Its last error: "));
  job[1].main().exception = {"ValueError", "no batch\nat all", true, job[1].line(55)};
  EXPECT_TRUE(has(job.summary(), "Its last error: ValueError: no batch (unhandled)."));
  EXPECT_TRUE(has(job.report(), "train.py:55"));
}

TEST(MissingRank, IsNotOneThatWaitsForItInMpi) {
  JobScene job = JobScene(3).reduce({0});
  job[2].main().stack = job[2].add_stack({{"/usr/lib/libmpi.so.40", "PMPI_Barrier"}, {program, "main", "a.c", 3}});
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  EXPECT_EQ(job.reduce({1}).verdict(), "rank_missing rank 2");
}

TEST(MissingRank, GoesByItsCommunicatorRankOrItsPid) {
  JobScene job = without_rank_1();
  for (Rank& rank : job) rank.job = {"run", "parent"};
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  job = JobScene(2);
  for (Rank& rank : job) rank.job = {"run", "parent"};
  job[0].change(Membership::joining, "ncclCommInitRank");
  job[1].communicators.clear();
  EXPECT_EQ(job.verdict(), "rank_missing pid 101");
}

TEST(MissingRank, MayShareAProcessWithOneThatWaits) {
  JobScene job(2);
  job[0].communicators[0].size = 3;
  job[1].communicators[0].size = 3;
  job[1].join("world", 2, 3);
  job.reduce({0, 1});
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  EXPECT_TRUE(has(job.summary(), "One process holds several ranks"));
  job[1].collective("AllReduce", 1, job[1].add_stream());
  EXPECT_EQ(job.verdict(), "collective_stuck AllReduce #1");
}

TEST(SeveralDumpsOfARank, CountOnceAndTheLivingOneTells) {
  JobScene job = without_rank_1();
  job.push_back(job[1]);
  job.back().process.state = ProcessState::ended;
  job.back().taken_at = 200;
  EXPECT_EQ(job.result().processes, 3U);
  EXPECT_TRUE(has(job.summary(), "sleeps"));
  job[1].use(0, 1 << 30);
  EXPECT_TRUE(has(job.summary(), "has died"));
}

TEST(SlowRank, WritesMoreThanALog) {
  JobScene job = without_rank_1();
  job[1].use(0, 400'000'000);
  EXPECT_EQ(job.verdict(), "slow rank_missing rank 1");
  EXPECT_TRUE(has(job.report(), "writing 200.0 MB a second"));
  EXPECT_EQ(std::ranges::count(job.report(), '\n'), 1);
  EXPECT_EQ(diagnose::diagnose(job[1]).state, dump::State::slow);
  job[1].use(0, 4000);
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  job[1].process.usage = {{90}, {95, 0, 0, 0, 1 << 30}, {100, 0, 0, 0, 1 << 30}};
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
}

TEST(SlowRank, ComputesAndDoesNotMerelySpin) {
  JobScene job = without_rank_1();
  job[1].use(2, 0);
  job[1].main().motion = Motion::moving;
  EXPECT_EQ(job.verdict(), "slow rank_missing rank 1");
  job[1].main().motion = Motion::spinning;
  dump::Thread& proxy = job[1].add_thread();
  proxy.motion = Motion::moving;
  proxy.stack = job[1].add_stack({{"/usr/lib/libnccl.so.2", "ncclProxyProgress"}});
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  EXPECT_EQ(judge(job[1]), "host_stall step (train.py:10)");
}

TEST(SlowRank, DoesNotExcuseAnotherThatIsStuck) {
  JobScene job = JobScene(3).reduce({0});
  job[1].use(0, 1 << 30);
  EXPECT_EQ(job.verdict(), "rank_missing ranks 1-2");
}

TEST(RecoveredJob, NeedsEveryStalledRankToHaveRecovered) {
  JobScene job = without_rank_1();
  job[0].recovered_at = 110;
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  job[2].recovered_at = 110;
  EXPECT_EQ(job.verdict(), "recovered rank_missing rank 1");
}

TEST(Mismatch, BlamesTheMinorityForEachKindOfDifference) {
  const std::map<std::string, void (*)(dump::Exchange&)> changes = {
      {"operation", [](dump::Exchange& odd) { odd.operation = "Reduce"; }},
      {"count", [](dump::Exchange& odd) { odd.count = 2048; }},
      {"type", [](dump::Exchange& odd) { odd.type = "int32"; }},
      {"reduction", [](dump::Exchange& odd) { odd.reduction = "max"; }},
      {"root", [](dump::Exchange& odd) { odd.root = 1; }}};
  for (const auto& [what, change] : changes) {
    JobScene job = all_inside();
    change(last_of(job[2]));
    last_of(job[2]).stack = job[2].line(77);
    EXPECT_EQ(job.verdict(), "collective_mismatch rank 2");
    EXPECT_TRUE(has(job.summary(), "disagree on the " + what));
    EXPECT_TRUE(has(job.report(), "train.py:77") && has(job.report(), "train.py:20"));
  }
}

TEST(Mismatch, IsNoneWhereTheSameBytesAreOnlyMoved) {
  JobScene job(2);
  job[0].collective("AllGather");
  job[1].collective("AllGather").type = "bfloat16";
  EXPECT_EQ(job.verdict(), "collective_mismatch ranks 0-1");
  EXPECT_TRUE(has(job.summary(), "It is a tie"));
  last_of(job[1]).count = 2048;
  EXPECT_EQ(job.verdict(), "collective_stuck AllGather #1");
}

TEST(Mismatch, MayHaveFinishedOnSomeRanksOrAll) {
  JobScene job = all_inside();
  last_of(job[2]).count = 1;
  job[2].complete(last_of(job[2]));
  job[2].main().call.reset();
  EXPECT_EQ(job.verdict(), "collective_mismatch rank 2");
  for (const int rank : {0, 1}) job[rank].complete(last_of(job[rank]));
  EXPECT_EQ(job.reduce({0, 1}).verdict(), "collective_mismatch rank 2");
  job[2].process.state = ProcessState::ended;
  EXPECT_EQ(job.verdict(), "rank_missing rank 2");
  EXPECT_TRUE(has(job.report(), "Besides: Ranks disagree"));
  job[2].process.exiting = true;
  EXPECT_EQ(job.verdict(), "collective_mismatch rank 2");
}

TEST(Mismatch, ThatIsStillQueuedHasCausedNothing) {
  JobScene job = without_rank_1();
  job[0].collective().count = 1;
  job[2].collective();
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
}

TEST(Mismatch, OfASendAndItsReceive) {
  JobScene job(3);
  job[0].message("Send", 2);
  job[2].message("Recv", 0);
  EXPECT_EQ(job.verdict(), "collective_stuck Send #1");
  last_of(job[2]).count = 5;
  EXPECT_EQ(job.verdict(), "collective_mismatch ranks 0, 2");
}

TEST(OwnCause, IsAKernelAheadOfTheCollective) {
  JobScene job = without_rank_1();
  job[1].launch(1, "spin(int*)");
  job[1].wait();
  EXPECT_EQ(job.verdict(), "kernel_stuck spin on rank 1");
  EXPECT_EQ(job.reduce({1}).verdict(), "kernel_stuck spin on rank 1");
  EXPECT_TRUE(has(job.report(), "queued but not started"));
  job[1].at({1, 1}).progress = job[1].at({1, 2}).progress = Progress::unknown;
  EXPECT_TRUE(has(job.report(), "On rank 1 no marker tells it from the work just before it"));
  job[1].finish({1, 1}, 2);
  EXPECT_EQ(job.verdict(), "collective_stuck AllReduce #1");
}

TEST(OwnCause, IsFoundThroughAnEventButNotBesideTheCollective) {
  JobScene job = without_rank_1();
  const auto compute = job[1].add_stream();
  job[1].launch(compute, "spin(int*)");
  JobScene beside = job;
  job[1].wait_for_event(1, job[1].queue(compute, Action::event_record, "cuEventRecord"));
  EXPECT_EQ(job.reduce({1}).verdict(), "kernel_stuck spin on rank 1");
  EXPECT_EQ(beside.reduce({1}).verdict(), "collective_stuck AllReduce #1");
}

TEST(OwnCause, IsAFault) {
  JobScene job = without_rank_1();
  job[1].launch(1, "scatter(int*)");
  job[1].stream(1).error = 700;
  job[1].failures.push_back({.call = {.name = "cuCtxSynchronize", .result = 700}});
  EXPECT_EQ(job.verdict(), "failed gpu_fault scatter on rank 1");
}

}  // namespace
}  // namespace cuhang::unit
