#include "collect/launcher.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "record/settings.hpp"

namespace cuhang::collect {
namespace {

// As the record keeps them: a variable that is not on its list cannot count.
std::optional<Placement> place(const std::vector<std::string>& variables, const std::string& host = "node1") {
  std::string block;
  for (const std::string& each : variables) {
    if (std::ranges::count(record::launcher_variables, each.substr(0, each.find('='))) != 0) block += each + '\0';
  }
  return placement_from(block, host, 7);
}

Placement placed(const std::vector<std::string>& variables, const std::string& host = "node1") {
  const auto placement = place(variables, host);
  EXPECT_TRUE(placement);
  return placement.value_or(Placement());
}

TEST(Launcher, AJobAcrossHostsHasOneIdAndAJobOnOneHostHasItsOwn) {
  const auto id = [](const char* local, const char* port, const char* host) {
    return placed({"RANK=1", "WORLD_SIZE=16", local, "MASTER_ADDR=head", port}, host).job.id;
  };
  EXPECT_EQ(id("LOCAL_WORLD_SIZE=8", "MASTER_PORT=1", "a"), id("LOCAL_WORLD_SIZE=8", "MASTER_PORT=1", "b"));
  EXPECT_NE(id("LOCAL_WORLD_SIZE=8", "MASTER_PORT=1", "a"), id("LOCAL_WORLD_SIZE=8", "MASTER_PORT=2", "a"));
  EXPECT_NE(id("LOCAL_WORLD_SIZE=16", "MASTER_PORT=1", "a"), id("LOCAL_WORLD_SIZE=16", "MASTER_PORT=1", "b"));
}

TEST(Launcher, TheInnermostLauncherGivesTheRank) {
  const dump::Job job = placed({"SLURM_JOB_ID=88213", "SLURM_STEP_ID=0", "SLURM_PROCID=1", "SLURM_STEP_NUM_TASKS=2",
                                "RANK=11", "WORLD_SIZE=16", "LOCAL_WORLD_SIZE=16", "TORCHELASTIC_RESTART_COUNT=2"})
                            .job;
  EXPECT_EQ(std::tie(job.launcher, job.rank, job.size, job.restart), std::tuple("torchrun", 11, 16, 2));
  EXPECT_TRUE(job.id.starts_with("88213-"));
}

TEST(Launcher, RestartsThatHostsCountApartDoNotSplitAJob) {
  EXPECT_EQ(placed({"RANK=1", "WORLD_SIZE=4", "LOCAL_WORLD_SIZE=2", "TORCHELASTIC_RESTART_COUNT=1"}).job.restart, 0);
}

TEST(Launcher, KubernetesPodsOfOneJobAgree) {
  const Placement pod = placed({"JOB_COMPLETION_INDEX=12"}, "train-12");
  EXPECT_EQ(std::tie(pod.job.launcher, pod.job.rank, pod.on_one_host), std::tuple("kubernetes", 12, false));
  EXPECT_EQ(pod.job.id, placed({"JOB_COMPLETION_INDEX=0"}, "train-0").job.id);
  EXPECT_NE(pod.job.id, placed({"JOB_COMPLETION_INDEX=0"}, "tune-0").job.id);
  EXPECT_EQ(placed({"LWS_WORKER_INDEX=1", "LWS_GROUP_SIZE=2", "LWS_LEADER_ADDRESS=a"}).job.size, 2);
}

TEST(Launcher, MpichAndBlanksAreUnderstood) {
  EXPECT_EQ(placed({"PMI_RANK= 3\r", "PMI_SIZE=4", "MPI_LOCALNRANKS=2"}).job.rank, 3);
}

TEST(Launcher, AJobOfOneAndNonsenseAreNoJob) {
  EXPECT_FALSE(place({"RANK=0", "WORLD_SIZE=1"}));
  EXPECT_FALSE(place({"RANK=4", "WORLD_SIZE=4"}));
  EXPECT_FALSE(place({"RANK=captain", "WORLD_SIZE=4"}));
  EXPECT_FALSE(place({"RANK=3"}));
  EXPECT_FALSE(place({"SLURM_JOB_ID=88213", "SLURM_PROCID=0"}));
}

TEST(Launcher, UnderKubernetesTheTerminationLogHasItsUsualPlaceUnlessOneIsGiven) {
  const auto log_with = [](std::vector<const char*> variables) {
    variables.push_back(nullptr);
    record::Settings settings;
    record::read_settings(settings, {variables.data(), "/", false}, [](const char* line) { ADD_FAILURE() << line; });
    return std::string(settings.termination_log.data());
  };
  EXPECT_EQ(log_with({}), "");
  EXPECT_EQ(log_with({"KUBERNETES_SERVICE_HOST=api"}), "/dev/termination-log");
  EXPECT_EQ(log_with({"CUHANG_TERMINATION_LOG=/log", "KUBERNETES_SERVICE_HOST=api"}), "/log");
}

}  // namespace
}  // namespace cuhang::collect
