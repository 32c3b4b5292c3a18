#include "collect/native/threads.hpp"

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <future>
#include <set>

#include "child.hpp"
#include "collect/native/process.hpp"
#include "collect/native/tasks.hpp"
#include "collect/native/tracer.hpp"

namespace cuhang::collect::native {
namespace {

// Arm has fewer system calls, and a thread is not stopped in one that could then fail.
#ifdef __aarch64__
constexpr bool is_arm = true;
#else
constexpr bool is_arm = false;
#endif
constexpr const char* pause_call = is_arm ? "ppoll" : "pause";
constexpr const char* epoll_call = is_arm ? "epoll_pwait" : "epoll_wait";
constexpr const char* vfork_call = is_arm ? "clone" : "vfork";

std::string names(const ThreadSnapshot& snapshot) {
  return names_in("native_subject", snapshot.proc_tid, snapshot.addresses);
}

ThreadSnapshot snapshot_in(const Child& child, const std::string& system_call) {
  wait_until_in(child.pid(), system_call);
  return snapshot_threads(child.pid()).at(0);
}

// As a container's policy might. The filter binds only the calling thread and those that it starts.
void forbid_tracing() {
  std::array<sock_filter, 5> rules = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
  }};
  const sock_fprog filter{rules.size(), rules.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

ThreadSnapshot snapshot_without_ptrace(const Child& child) {
  const auto take = [&] {
    forbid_tracing();
    return snapshot_threads(child.pid()).at(0);
  };
  return std::async(std::launch::async, take).get();
}

TEST(Threads, DescribesABlockedThread) {
  const Child child("in_read");
  const auto snapshot = snapshot_in(child, "read");
  EXPECT_EQ(snapshot.thread.id, child.pid());
  EXPECT_EQ(snapshot.thread.name, "native_subject");
  EXPECT_EQ(snapshot.thread.state, "sleeping");
  EXPECT_EQ(snapshot.thread.system_call, "read");
  EXPECT_EQ(snapshot.thread.file, "standard input");
  EXPECT_EQ(snapshot.thread.stack_method, "ptrace");
  EXPECT_EQ(snapshot.thread.stack_note, "");
  EXPECT_EQ(names(snapshot), "await_byte < in_read < main < _start");
  EXPECT_EQ(snapshot.stack_pointers.size(), snapshot.addresses.size());
  EXPECT_TRUE(std::is_sorted(snapshot.stack_pointers.begin(), snapshot.stack_pointers.end()));
  // A thread's control block begins with its own address.
  if (!is_arm) {
    EXPECT_EQ(Memory(child.pid()).read<std::uint64_t>(snapshot.thread_pointer), snapshot.thread_pointer);
  }
}

TEST(Threads, CoversAHundredThreads) {
  const Child child("with_workers", "100");
  for (const pid_t tid : list_tasks(child.pid())) wait_until_in(tid, tid == child.pid() ? "read" : pause_call);
  const auto snapshots = snapshot_threads(child.pid());
  ASSERT_EQ(snapshots.size(), 101U);
  std::set<std::uint64_t> thread_pointers;
  for (const auto& snapshot : std::span(snapshots).subspan(1)) {
    EXPECT_EQ(snapshot.thread.name, "worker");
    EXPECT_EQ(snapshot.addresses, snapshots[1].addresses);
    thread_pointers.insert(snapshot.thread_pointer);
  }
  EXPECT_EQ(thread_pointers.size(), 100U);
  EXPECT_TRUE(names(snapshots[1]).starts_with("worker"));
}

TEST(Threads, NamesTheFileBehindACall) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo(folder.path("index").c_str(), 0600), 0);
  EXPECT_EQ(snapshot_in(Child("in_open", folder.path()), "openat").thread.file, folder.path("index"));
  std::ofstream(folder.path("lock")).put('x');
  EXPECT_EQ(snapshot_in(Child("in_flock", folder.path("lock")), "flock").thread.file, folder.path("lock"));
}

TEST(Threads, GivesTheIdThatTheProcessSees) {
  const Child child("in_pid_namespace");
  if (child.greeting() == 0) GTEST_SKIP() << "user namespaces are forbidden here";
  const auto snapshot = snapshot_threads(child.greeting()).at(0);
  EXPECT_EQ(snapshot.thread.id, 1);
  EXPECT_EQ(snapshot.proc_tid, child.greeting());
}

TEST(Threads, OutliveTheMainThread) {
  const Child child("without_main_thread");
  wait_until([&] { return living_task(child.pid()) != child.pid(); });
  wait_until_in(living_task(child.pid()), "read");
  const auto snapshots = snapshot_threads(child.pid());
  ASSERT_EQ(snapshots.size(), 2U);
  EXPECT_EQ(snapshots[0].thread.stack_note, "the thread has ended");
  EXPECT_NE(names_in("native_subject", child.pid(), snapshots[1].addresses).find("await_byte < in_read"),
            std::string::npos);
  EXPECT_EQ(process_state(child.pid()), dump::ProcessState::running);
}

TEST(Unwinding, CrossesASignalFrameOnAnotherStack) {
  const Child child("in_handler");
  const auto snapshot = snapshot_in(child, "read");
  EXPECT_TRUE(names(snapshot).ends_with("in_read < handler < in_handler < main < _start")) << names(snapshot);
  EXPECT_EQ(snapshot.thread.stack_note, "");
}

TEST(Unwinding, LeavesTheVdso) {
  const Child child("spinning");
  ThreadSnapshot snapshot;
  wait_until([&] {
    snapshot = snapshot_threads(child.pid()).at(0);
    return !snapshot.addresses.empty() && snapshot.addresses[0].path == "[vdso]";
  });
  EXPECT_EQ(names(snapshot), "spinning < main < _start");
}

TEST(Unwinding, CrossesGeneratedCodeThatKeepsAFramePointer) {
  const Child child("in_generated_code");
  const auto snapshot = snapshot_in(child, "read");
  EXPECT_TRUE(names(snapshot).ends_with("in_read < in_generated_code < main < _start")) << names(snapshot);
  EXPECT_EQ(
      std::count_if(snapshot.addresses.begin(), snapshot.addresses.end(), [](auto& at) { return at.path.empty(); }), 1);
}

TEST(Unwinding, LeavesACloneThatHasNoUnwindTable) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo(folder.path("fifo").c_str(), 0600), 0);
  Child child("in_spawn", folder.path("fifo"));
  wait_until([&] {
    const auto entry = read_kernel_entry(child.pid());
    return entry && system_call_name(*entry).starts_with("clone");
  });
  // On Arm the return address is in a register that /proc does not show, so the stack may end there, and say so.
  const auto snapshot = snapshot_threads(child.pid()).at(0);
  const bool is_cut_short = is_arm && snapshot.thread.stack_note.ends_with("which only ptrace can read");
  EXPECT_EQ(names(snapshot), is_cut_short ? "" : "in_spawn < main < _start");
  const std::ofstream writer(folder.path("fifo"));
  EXPECT_EQ(child.exit_status(), 0);
}

#ifdef __aarch64__
TEST(Unwinding, FollowsSignedReturnAddresses) {
  for (const auto& [mode, expected] : {std::pair("in_read", "await_byte < in_read < main < _start"),
                                       std::pair("in_handler", "in_read < handler < in_handler < main < _start")}) {
    const Child child(mode, "", built("native_subject_signed"));
    const auto snapshot = snapshot_in(child, "read");
    const std::string found = names_in("native_subject_signed", child.pid(), snapshot.addresses);
    EXPECT_TRUE(found.ends_with(expected)) << found;
    EXPECT_EQ(snapshot.thread.stack_note, "");
  }
}

TEST(Unwinding, FindsEachCallerOnceWhereverASigningThreadIsStopped) {
  const Child child("spinning", "", built("native_subject_signed"));
  for (int look = 0; look < 50; ++look) {
    const std::string found =
        names_in("native_subject_signed", child.pid(), snapshot_threads(child.pid()).at(0).addresses);
    EXPECT_TRUE(found == "spinning < main < _start" || found == "? < spinning < main < _start") << found;
  }
}
#endif

TEST(Unwinding, KeepsBothEndsOfADeepStack) {
  const Child child("in_recursion", "100000");
  const auto snapshot = snapshot_in(child, "read");
  EXPECT_EQ(snapshot.addresses.size(), 512U);
  EXPECT_NE(names(snapshot).find("await_byte < in_read < recurse"), std::string::npos);
  EXPECT_TRUE(names(snapshot).ends_with("recurse < in_recursion < main < _start"));
  EXPECT_TRUE(snapshot.thread.stack_note.starts_with("99")) << snapshot.thread.stack_note;
  EXPECT_TRUE(snapshot.thread.stack_note.ends_with(" frames are left out after the first 384"));
}

TEST(Stops, EndNoWaitEarly) {
  for (const auto& [mode, call] : {std::pair("in_epoll", epoll_call), std::pair("in_timed_recv", "recvfrom"),
                                   std::pair("in_sigtimedwait", "rt_sigtimedwait")}) {
    SCOPED_TRACE(mode);
    Child child(mode);
    for (int i = 0; i < 5; ++i) EXPECT_EQ(snapshot_in(child, call).thread.stack_method, is_arm ? "proc" : "ptrace");
    wait_until_in(child.pid(), call);
    if (std::string_view(mode) == "in_sigtimedwait") {
      kill(child.pid(), SIGUSR1);
    } else {
      child.release();
    }
    EXPECT_EQ(child.exit_status(), 0);
  }
}

TEST(Stops, RestartNoLongTimeout) {
  for (const auto& [mode, call] :
       {std::pair("in_epoll", epoll_call), std::pair("in_sigtimedwait", "rt_sigtimedwait")}) {
    const Child child(mode, "timed");
    const auto snapshot = snapshot_in(child, call);
    EXPECT_EQ(snapshot.thread.stack_method, "proc") << mode;
    EXPECT_EQ(names(snapshot), std::string(mode) + " < main < _start");
  }
}

TEST(Stops, LetARealSignalEndAWait) {
  Child child("in_epoll");
  snapshot_in(child, epoll_call);
  wait_until_in(child.pid(), epoll_call);
  kill(child.pid(), SIGUSR1);
  EXPECT_EQ(child.exit_status(), 1);
}

TEST(Stops, CutNoWriteShort) {
  constexpr std::size_t size = 16 << 20;
  Child child("in_long_write", std::to_string(size));
  const auto snapshot = snapshot_in(child, "write");
  EXPECT_EQ(snapshot.thread.stack_method, "proc");
  EXPECT_EQ(names(snapshot), "in_long_write < main < _start");
  EXPECT_EQ(child.drain(), size);
  EXPECT_EQ(child.exit_status(), 0);
}

TEST(Stops, LoseNoSignal) {
  const Child child("counting_signals");
  std::atomic<bool> done = false;
  auto sender = std::async(std::launch::async, [&] {
    int sent = 0;
    for (; !done; std::this_thread::yield()) {
      if (sent < 100'000 && sigqueue(child.pid(), SIGRTMIN, {}) == 0) ++sent;
    }
    return sent;
  });
  for (int i = 0; i < 200; ++i) snapshot_threads(child.pid());
  done = true;
  const int sent = sender.get();
  child.release();
  EXPECT_EQ(child.receive_number(), sent);
}

TEST(Stops, LeaveAStoppedProcessStopped) {
  Child child("in_read");
  const auto is_stopped = [&] { return process_state(child.pid()) == dump::ProcessState::stopped; };
  wait_until_in(child.pid(), "read");
  kill(child.pid(), SIGSTOP);
  wait_until(is_stopped);
  child.release();
  const auto snapshot = snapshot_threads(child.pid()).at(0);
  EXPECT_EQ(snapshot.thread.state, "stopped");
  EXPECT_TRUE(names(snapshot).ends_with("in_read < main < _start"));
  wait_until(is_stopped);
  kill(child.pid(), SIGCONT);
  EXPECT_EQ(child.exit_status(), 0);
}

TEST(Stops, AreWithdrawnFromAThreadThatDoesNotAnswer) {
  Child child("in_vfork");
  wait_until_in(child.pid(), vfork_call);
  const Memory memory(child.pid());
  const auto mappings = read_mappings(child.pid());
  const auto traces = trace_threads({child.pid()}, Sampler(memory, mappings), [](pid_t) { return ""; });
  EXPECT_EQ(traces.at(child.pid()).obstacle, "the thread did not stop in time");
  wait_until([&] { return read_task_status(child.pid()).value().tracer == 0; });
  child.release();
  EXPECT_EQ(child.exit_status(), 0);
}

TEST(Fallback, ReadsAnUninterruptibleThread) {
  Child child("in_vfork");
  const auto snapshot = snapshot_in(child, vfork_call);
  EXPECT_EQ(snapshot.thread.state, "disk sleep");
  EXPECT_EQ(snapshot.thread.stack_method, "proc");
  const std::string gap = is_arm ? "; the first frame's caller may be missing: only ptrace can read it" : "";
  EXPECT_EQ(snapshot.thread.stack_note, "the thread is in an uninterruptible sleep" + gap);
  EXPECT_EQ(names(snapshot), is_arm ? "main < _start" : "in_vfork < main < _start");
  child.release();
  EXPECT_EQ(child.exit_status(), 0);
}

TEST(Fallback, ReadsPastADebugger) {
  const Child child("in_read");
  const auto traced = snapshot_in(child, "read");
  ASSERT_EQ(ptrace(PTRACE_SEIZE, child.pid(), nullptr, nullptr), 0);
  const auto snapshot = snapshot_in(child, "read");
  EXPECT_EQ(snapshot.thread.stack_method, "proc");
  EXPECT_EQ(snapshot.thread.stack_note, "a debugger is attached (pid " + std::to_string(getpid()) + ")");
  EXPECT_EQ(snapshot.addresses, traced.addresses);
}

TEST(Fallback, DeducesAFramePointerWherePtraceIsForbidden) {
  const Child child("with_frame_pointer");
  const auto traced = snapshot_in(child, "read");
  wait_until_in(child.pid(), "read");
  const auto snapshot = snapshot_without_ptrace(child);
  EXPECT_EQ(snapshot.thread.stack_method, "proc");
  EXPECT_TRUE(snapshot.thread.stack_note.starts_with("ptrace was refused (Operation not permitted"));
  EXPECT_TRUE(names(snapshot).ends_with("with_frame_pointer < main < _start")) << names(snapshot);
  EXPECT_EQ(snapshot.stack_pointers, traced.stack_pointers);
}

TEST(Fallback, InventsNoFrameBeyondOneOfUnknownSize) {
  const Child child("with_alloca", "1000");
  wait_until_in(child.pid(), "read");
  const auto snapshot = snapshot_without_ptrace(child);
  if (is_arm) {  // Its callee has saved the frame pointer.
    EXPECT_EQ(names(snapshot), "await_byte < in_read < with_alloca < main < _start");
    return;
  }
  EXPECT_TRUE(names(snapshot).ends_with("in_read < with_alloca")) << names(snapshot);
  EXPECT_TRUE(snapshot.thread.stack_note.ends_with("needs a frame pointer, which only ptrace can read"));
}

TEST(Fallback, SaysWhyARunningThreadHasNoStack) {
  const Child child("spinning");
  const auto snapshot = snapshot_without_ptrace(child);
  EXPECT_TRUE(snapshot.addresses.empty());
  EXPECT_EQ(snapshot.thread.stack_method, "");
  EXPECT_TRUE(snapshot.thread.stack_note.ends_with("/proc shows no stack for a running thread"));
}

TEST(Process, IsDescribedUntilItEnds) {
  Child child("in_read", "two words");
  dump::Process process;
  describe_process(child.pid(), process);
  const std::vector<std::string> command = {built("native_subject"), "in_read", "two words"};
  EXPECT_EQ(process.name, "native_subject");
  EXPECT_EQ(process.command, command);
  EXPECT_TRUE(process.system.starts_with("Linux "));
  EXPECT_EQ(process.state, dump::ProcessState::running);

  child.release();
  wait_until([&] { return read_task_status(child.pid()).value().ended(); });
  describe_process(child.pid(), process);
  EXPECT_EQ(process.state, dump::ProcessState::ended);
  EXPECT_EQ(process.command, command);
  EXPECT_EQ(child.exit_status(), 0);
  EXPECT_TRUE(snapshot_threads(child.pid()).empty());
}

}  // namespace
}  // namespace cuhang::collect::native
