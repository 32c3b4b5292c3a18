// Waits that lead from rank to rank: through pipelines, cycles, set-up, graphs and kernels. And the job's report.
#include "job_scene.hpp"

#include <random>
#include <set>
#include <sstream>

namespace cuhang::unit {
namespace {

TEST(Waits, AreFollowedAlongAPipeline) {
  JobScene job(4);
  for (const int stage : {1, 2, 3}) job[stage].message("Recv", stage - 1), job[stage].wait();
  job[1].message("Send", 2);
  EXPECT_EQ(job.verdict(), "rank_missing rank 0");
  EXPECT_EQ(job.result().verdict.chain,
            (std::vector<std::string>{"rank 3 waits in Recv #1 from rank 2", "rank 2 waits in Recv #1 from rank 1",
                                      "rank 1 waits in Recv #1 from rank 0"}));
  EXPECT_TRUE(has(job.report(), "not reached the Send for which rank 1 waits in Recv #1"));
}

TEST(Waits, AreFollowedAcrossCommunicators) {
  JobScene job = JobScene(4).reduce({0, 1});
  for (const int rank : {2, 3}) job[rank].join("pair", rank - 2, 2);
  job[2].collective("AllGather", 1);
  job[2].wait();
  EXPECT_EQ(job.verdict(), "rank_missing rank 3");
  job[3].collective("AllGather", 1);
  job[3].wait();
  EXPECT_EQ(job.verdict(), "collective_stuck AllGather #1");
}

TEST(Waits, DoNotLeadThroughAReceiveThatTheHostIgnores) {
  JobScene job(2);
  job[0].message("Recv", 1), job[0].wait();
  job[1].message("Recv", 0);
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  job[1].wait();
  EXPECT_EQ(job.verdict(), "collective_mismatch ranks 0-1");
}

TEST(Cycle, OfCrossedSendsUnlessTheyAreGrouped) {
  JobScene job(2);
  for (const int rank : {0, 1}) job[rank].message("Send", 1 - rank), job[rank].message("Recv", 1 - rank);
  EXPECT_EQ(job.verdict(), "collective_mismatch ranks 0-1");
  EXPECT_TRUE(has(job.report(), "crossed"));
  for (Rank& rank : job) last_of(rank).position = {1, 1};
  EXPECT_EQ(job.verdict(), "collective_stuck Send #1");
}

TEST(Cycle, OfSendsThatBlockOnTheHost) {
  JobScene job(2);
  for (const int rank : {0, 1}) {
    job[rank].message("Send", 1 - rank).position.reset();
    job[rank].streams.clear();
    job[rank].main().call = dump::Call{.name = "ncclSend", .began_at = 1};
  }
  EXPECT_EQ(job.verdict(), "collective_mismatch ranks 0-1");
  EXPECT_EQ(judge(job[0]), "collective_stuck Send #1");
  last_of(job[1]).group = 1;
  job[1].main().call.reset();
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
}

TEST(Cycle, OfTwoCommunicatorsBlamesTheOddOrder) {
  JobScene job(3);
  for (const int rank : {0, 1, 2}) {
    job[rank].join("other", rank, 3);
    job[rank].collective("AllReduce", rank == 2 ? 1 : 0);
    job[rank].collective("AllReduce", rank == 2 ? 0 : 1);
  }
  EXPECT_EQ(job.verdict(), "collective_mismatch rank 2");
  EXPECT_TRUE(has(job.report(), "different orders"));
}

TEST(Cycle, AroundALargeRingIsShortened) {
  JobScene job(50);
  for (int rank = 0; rank < 50; ++rank) job[rank].message("Send", (rank + 1) % 50), job[rank].wait();
  EXPECT_EQ(job.verdict(), "collective_mismatch ranks 0-49");
  EXPECT_TRUE(has(job.report(), "through 44 more"));
}

TEST(SetUp, WaitsForARankThatHasNotBegun) {
  JobScene job(3);
  for (Rank& rank : job) rank.change(Membership::joining, "ncclCommInitRank");
  EXPECT_EQ(job.verdict(), "collective_stuck ncclCommInitRank");
  EXPECT_EQ(judge(job[0]), "collective_stuck ncclCommInitRank");
  job[2].communicators[0].size = 4;
  EXPECT_EQ(job.verdict(), "collective_mismatch rank 2");
  job[2].communicators[0] = job[1].communicators[0];
  EXPECT_EQ(job.verdict(), "collective_mismatch ranks 1-2");
  job[2] = Rank(2, 3);
  job[2].communicators.clear();
  EXPECT_EQ(job.verdict(), "rank_missing rank 2");
  EXPECT_TRUE(has(job.summary(), "has not reached ncclCommInitRank"));
}

TEST(Split, IsACollectiveOfTheParent) {
  JobScene job(3);
  for (const int rank : {0, 1}) {
    job[rank].collective("CommSplit").position.reset();
    job[rank].streams.clear();
    job[rank].communicators.push_back({.parent = "world", .membership = Membership::joining});
  }
  EXPECT_EQ(job.verdict(), "rank_missing rank 2");
  EXPECT_EQ(job.reduce({2}).verdict(), "collective_mismatch rank 2");
}

TEST(Teardown, WaitsForARankThatIsStillAMember) {
  JobScene job(3);
  for (const int rank : {0, 2}) job[rank].change(Membership::leaving, "ncclCommDestroy");
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  job[1].change(Membership::leaving, "ncclCommDestroy");
  EXPECT_EQ(job.verdict(), "collective_stuck ncclCommDestroy");
}

void replay(Rank& rank) {
  const Position graph = rank.queue(1, Action::graph, "cuGraphLaunch");
  for (int i = 0; i < 2; ++i) {
    rank.communicators[0].exchanges.push_back({.sequence = ++rank.communicators[0].collectives,
                                               .operation = "AllReduce",
                                               .position = graph,
                                               .replayed = true});
  }
  rank.wait();
}

TEST(ReplayedGraph, HasEnteredAllItsCollectives) {
  JobScene job(3);
  replay(job[0]), replay(job[1]);
  EXPECT_EQ(job.verdict(), "rank_missing rank 2");
  replay(job[2]);
  EXPECT_EQ(job.verdict(), "collective_stuck AllReduce #1");
  EXPECT_TRUE(has(job.report(), "replayed in a graph"));
}

TEST(UnlistedCollective, HasFinishedUnlessOneBeforeItHasNot) {
  JobScene job(2);
  for (Rank& rank : job) rank.complete(rank.collective());
  job[1].communicators[0].collectives = 2;
  EXPECT_EQ(job.reduce({0}).verdict(), "collective_stuck AllReduce #2");
  EXPECT_TRUE(has(job.summary(), "It has finished on rank 1."));
  job[1].stream(1).finished = 0;
  job[1].at({1, 1}).progress = Progress::first;
  last_of(job[1]).finished = false;
  EXPECT_EQ(job.verdict(), "collective_stuck AllReduce #1");
}

JobScene in_kernel(int size, int count, const std::string& kernel) {
  JobScene job(size);
  for (Rank& rank : job) rank.communicators.clear();
  for (int rank = 0; rank < count; ++rank) job[rank].launch(1, kernel), job[rank].wait();
  return job;
}

TEST(SameKernel, BlamesTheOneThatIsElsewhere) {
  JobScene job = in_kernel(4, 3, "fused(int*)");
  EXPECT_EQ(job.verdict(), "rank_missing rank 3");
  EXPECT_TRUE(has(job.report(), "cuhang infers"));
  job[3].launch(1, "spin(int*)"), job[3].wait();
  EXPECT_EQ(job.verdict(), "kernel_stuck spin on rank 3");
  job.pop_back();
  EXPECT_TRUE(has(job.summary(), "Rank 3 left no dump"));
  EXPECT_EQ(in_kernel(4, 4, "fused(int*)").verdict(), "kernel_stuck fused on ranks 0-3");
}

TEST(SameKernel, OnOneRankNeedsATellingNameOrADeath) {
  EXPECT_EQ(in_kernel(2, 1, "vllm::cross_device_reduce_1stage(int*)").verdict(), "rank_missing rank 1");
  JobScene job = in_kernel(2, 1, "fused(int*)");
  EXPECT_EQ(job.verdict(), "kernel_stuck fused on rank 0");
  job[1].process.state = ProcessState::ended;
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  job[1].process.exiting = true;
  EXPECT_EQ(job.verdict(), "kernel_stuck fused on rank 0");
}

TEST(SameKernel, IsToBlameIfTheOthersWaitForIt) {
  JobScene job = JobScene(3).reduce({2});
  for (const int rank : {0, 1}) job[rank].launch(1, "fused(int*)"), job[rank].wait();
  EXPECT_EQ(job.verdict(), "kernel_stuck fused on ranks 0-1");
}

TEST(SameGraph, IsToldByItsNodes) {
  JobScene job = in_kernel(3, 0, "");
  for (const int rank : {0, 2}) {
    const std::uint64_t id = 1 + rank;
    job[rank].at(job[rank].queue(1, Action::graph, "cuGraphLaunch")).replay = {id, 9};
    job[rank].graphs.push_back({.id = id, .nodes = {{.name = "gemm"}, {.name = "fused"}}});
    job[rank].wait();
  }
  EXPECT_EQ(job.verdict(), "rank_missing rank 1");
  job[2].graphs[0].nodes[1].name = "other";
  EXPECT_EQ(job.result().verdict.kind, dump::Kind::kernel_stuck);
}

TEST(OneRanksDump, NamesTheExchangeAndNotItsKernel) {
  JobScene job = without_rank_1();
  EXPECT_EQ(judge(job[2]), "collective_stuck AllReduce #1");
  for (const char* part : {"communicator", "rank 2 of 3", "train.py:20", "cuhang show"}) {
    const dump::Verdict verdict = diagnose::diagnose(job[2]);
    EXPECT_TRUE(has(verdict.summary + verdict.advice + report_of(job[2]), part));
  }
  job[2].communicators.clear();
  EXPECT_EQ(judge(job[2]), "kernel_stuck ncclDevKernel_AllReduce");
}

void meddle(Rank& rank, std::mt19937& random) {
  const int small = static_cast<int>(random() % 6) - 1;
  dump::Communicator& world = rank.communicators[0];
  dump::Exchange& last = world.exchanges.empty() ? rank.collective() : world.exchanges.back();
  const std::vector<std::function<void()>> changes = {
      [&] { rank.collective(small > 2 ? "Broadcast" : "AllReduce"); },
      [&] { rank.message(random() % 2 == 0 ? "Send" : "Recv", small); },
      [&] { rank.launch(1, "spin()"); },
      [&] { rank.wait(); },
      [&] { rank.job->rank = small < 0 ? std::nullopt : std::optional(small); },
      [&] { rank.process.state = static_cast<ProcessState>(random() % 3); },
      [&] { world.rank = small; },
      [&] { world.size = small; },
      [&] { world.membership = static_cast<Membership>(random() % 4); },
      [&] { last.sequence = small; },
      [&] { last.finished = true; },
      [&] {
        last.position = small < 0 ? std::nullopt : std::optional(Position{random() % 3, random() % 3});
      }};
  changes[random() % changes.size()]();
}

TEST(ContradictoryDumps, StillGetAReport) {
  std::mt19937 random(1);
  std::set<dump::Kind> kinds;
  for (int round = 0; round < 500; ++round) {
    JobScene job = all_inside();
    for (unsigned count = random() % 12; count > 0; --count) meddle(job[random() % 3], random);
    kinds.insert(job.result().verdict.kind);
    ASSERT_TRUE(has(job.report(render::Detail::full), "== ")) << round;
  }
  EXPECT_GE(kinds.size(), 4U);
}

TEST(JobReport, GroupsStacksWithTheOddOnesFirst) {
  JobScene job = JobScene(8).reduce({0, 1, 2, 3, 4, 6, 7});
  job[6].go_to(31);
  job[5].process.host = "evil\x1b[2J";
  const std::string text = job.report(render::Detail::full);
  EXPECT_LT(text.find("== rank 5,"), text.find("== rank 6,"));
  EXPECT_LT(text.find("== rank 6,"), text.find("== ranks 0-4, 7,"));
  EXPECT_TRUE(has(text, "== ranks 0-4, 7,"));
  EXPECT_TRUE(is_plain_text(text));
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 80U) << line;
}

}  // namespace
}  // namespace cuhang::unit
