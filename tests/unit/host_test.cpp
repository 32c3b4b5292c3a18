#include "diagnose/host.hpp"

#include "scene.hpp"

namespace cuhang::unit {
namespace {

using dump::Motion;

constexpr const char* library = "/usr/lib/python3.12/";

// The process is 7. Its threads are numbered from 1, and its children from 100.
struct Host : Scene {
  dump::Thread sleeper(const std::string& call, const std::string& function, const std::string& inside = "") {
    std::vector<Line> lines = {{"", function, "/home/user/train.py", 12}};
    if (!inside.empty()) lines.insert(lines.begin(), {"", "wait", library + inside, 1});
    dump::Thread thread{.state = "sleeping", .system_call = call, .motion = Motion::blocked, .stack = add_stack(lines)};
    if (call == "futex") thread.lock = {"futex", "0x1000"};
    return thread;
  }

  dump::Thread locked_out(const std::string& function, std::int64_t owner) {
    dump::Thread thread = sleeper("futex", function);
    thread.lock = {"mutex", "table_lock", owner};
    return thread;
  }

  dump::Thread in_motion(Motion motion, const std::string& function, const std::string& inside = "") {
    dump::Thread thread = sleeper(motion == Motion::polling ? "clock_nanosleep" : "", function, inside);
    if (motion != Motion::polling) thread.state = "running";
    thread.motion = motion;
    return thread;
  }

  void add(dump::Thread thread) {
    thread.id = std::ssize(threads) + 1;
    threads.push_back(std::move(thread));
  }

  void fork(dump::Thread thread) {
    thread.id = 100 + std::ssize(children);
    children.push_back({.pid = thread.id, .parent = 7, .name = "worker", .threads = {thread}});
  }

  void bury() { children.push_back({200, 7, "helper", dump::ProcessState::ended, "exited with status 1"}); }

  [[nodiscard]] dump::Verdict verdict(bool must_explain = false) const {
    return diagnose::host_stall(*this, must_explain).value_or(dump::Verdict{});
  }

  // The function alone; empty if there is no stall.
  [[nodiscard]] std::string blamed(bool must_explain = false) const {
    const std::string culprit = verdict(must_explain).culprit;
    return culprit.substr(0, culprit.find(' '));
  }
};

TEST(HostStall, SaysWhenNoThreadIsLeftToFillAQueue) {
  Host host;
  host.add(host.sleeper("futex", "serve", "threading.py"));
  ASSERT_EQ(host.verdict().notes.size(), 1U);
  EXPECT_TRUE(has(host.verdict().notes[0], "No other thread runs Python"));
  host.add(host.sleeper("read", "generate"));
  EXPECT_TRUE(host.verdict().notes.empty());
}

TEST(HostStall, BlamesTheOwnerOfAMutexUnlessItIsBusy) {
  Host host;
  host.add(host.locked_out("step", 2));
  host.add(host.sleeper("clock_nanosleep", "log"));
  EXPECT_EQ(host.verdict().culprit, "log (train.py:12)");
  ASSERT_EQ(host.verdict().chain.size(), 2);
  EXPECT_TRUE(has(host.verdict().chain[0], "mutex table_lock, which thread 2 holds"));
  host.threads[1].motion = Motion::moving;
  EXPECT_EQ(host.blamed(), "");
}

TEST(HostStall, TellsACycleFromAMutexTakenTwice) {
  Host host;
  host.add(host.locked_out("step", 2));
  host.add(host.locked_out("log", 1));
  EXPECT_TRUE(has(host.verdict().advice, "same order"));
  host.threads[0].lock = {"mutex", "table_lock", 1};
  EXPECT_TRUE(has(host.verdict().summary, "which it holds itself"));
}

TEST(HostStall, NeedsASecondWithoutGpuWork) {
  Host host;
  host.add(host.in_motion(Motion::spinning, "step"));
  EXPECT_EQ(host.blamed(), "step");
  host.process.active_at = host.taken_at - 0.5;
  host.trigger = dump::Trigger::interrupt;
  EXPECT_EQ(host.blamed(true), "");
}

TEST(HostStall, NeedsStrongEvidenceWithoutARecord) {
  Host host;
  host.process.recorded = false;
  host.add(host.sleeper("futex", "compile", "threading.py"));
  EXPECT_EQ(host.blamed(), "");
  host.bury();
  EXPECT_TRUE(has(host.verdict().summary, "Child process 200 (helper) exited with status 1"));
}

TEST(HostStall, DoesNotBlameADeadChildThatIsNotWaitedFor) {
  Host host;
  host.bury();
  host.add(host.sleeper("wait4", "build"));
  host.threads[0].file = "process 101";
  host.fork(host.sleeper("clock_nanosleep", "nap"));
  EXPECT_EQ(host.blamed(), "");
}

TEST(HostStall, BlamesAWorkerOnALockButNotOneOnItsQueue) {
  Host host;
  host.add(host.sleeper("poll", "step", "multiprocessing/queues.py"));
  host.fork(host.sleeper("futex", "idle_worker", "multiprocessing/synchronize.py"));
  EXPECT_EQ(host.blamed(), "step");
  host.fork(host.sleeper("futex", "load"));
  EXPECT_EQ(host.blamed(), "load");
  EXPECT_TRUE(host.verdict().notes.empty());
  host.counts.forks = 2;
  EXPECT_TRUE(has(host.verdict().notes.at(0), "forked after CUDA had started"));
  host.fork(host.in_motion(Motion::moving, "decode"));
  EXPECT_EQ(host.blamed(), "");
}

TEST(HostStall, KnowsTheBatonAndALoopThatKeepsAServerAlive) {
  Host host;
  host.add(host.in_motion(Motion::polling, "build", "site-packages/torch/utils/file_baton.py"));
  EXPECT_TRUE(has(host.verdict().advice, "torch_extensions"));
  host.threads[0] = host.in_motion(Motion::polling, "keep_alive");
  EXPECT_EQ(host.blamed(), "keep_alive");
  host.add(host.sleeper("accept4", "serve"));
  EXPECT_EQ(host.blamed(), "");
}

TEST(HostStall, ExplainsARestOnlyIfItMust) {
  for (const char* call : {"clock_nanosleep", "accept4", "epoll_wait", "read"}) {
    Host host;
    host.add(host.sleeper(call, "serve"));
    EXPECT_EQ(host.blamed(), "") << call;
    EXPECT_EQ(host.blamed(true), "serve") << call;
  }
}

TEST(HostStall, ExplainsABusyHostAtTheIdleTimeoutButNotAtAnInterrupt) {
  Host host;
  host.add(host.in_motion(Motion::moving, "tokenize"));
  EXPECT_EQ(host.blamed(true), "tokenize");
  host.trigger = dump::Trigger::interrupt;
  EXPECT_EQ(host.blamed(true), "");
}

TEST(HostStall, LeavesAChildInsideCudaToItsOwnDump) {
  Host host;
  host.add(host.sleeper("wait4", "launch_ranks"));
  host.fork(host.in_motion(Motion::spinning, "rank"));
  EXPECT_EQ(host.blamed(), "rank");
  host.children[0].threads[0].stack = host.add_stack({{driver, "cuCtxSynchronize"}, {program, "main", "app.cu", 3}});
  EXPECT_EQ(host.blamed(), "");
}

TEST(HostStall, ReportFoldsLikeChildrenAndTheInterpreter) {
  Host host;
  host.add(host.sleeper("wait4", "step"));
  for (int i = 0; i < 3; ++i) host.fork(host.sleeper("futex", "load"));
  host.threads[0].stack = host.add_stack(
      {{"", "step", "train.py", 2}, {"/usr/bin/python3.12", "_PyEval_EvalFrameDefault"}, {"", "main", "train.py", 9}});
  EXPECT_TRUE(has(report_of(host), "child 100 \"worker\" of process 7, and 2 more like it"));
  EXPECT_TRUE(has(report_of(host), "train.py:2 in step\n      train.py:9 in main"));
  EXPECT_TRUE(has(report_of(host, render::Detail::verbose), "child 102 "));
}

}  // namespace
}  // namespace cuhang::unit
