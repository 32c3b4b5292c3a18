#include "collect/native/tracer.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <deque>
#include <future>
#include <system_error>
#include <thread>

#include "collect/native/files.hpp"
#include "collect/native/permissions.hpp"
#include "collect/native/system_call.hpp"
#include "collect/native/tasks.hpp"

namespace cuhang::collect::native {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A thread needs a processor in order to stop, so a few are asked at a time. More would lengthen each one's pause.
constexpr std::ptrdiff_t max_overlap = 4;
constexpr auto overlap_period = 2ms;  // A thread that takes longer no longer holds up the others.
constexpr auto stop_deadline = 500ms;
constexpr auto wake_deadline = 20ms;  // For uninterruptible sleeps, most of which are brief.
constexpr auto poll_interval = 50us;

constexpr const char* ended = "the thread has ended";

std::string explain_refusal(int error) {
  if (error == ESRCH) return ended;
  std::string text = "ptrace was refused (" + std::generic_category().message(error);
  const std::string scope(trim(read_proc_file("/proc/sys/kernel/yama/ptrace_scope")));
  if (!scope.empty() && scope != "0") text += "; kernel.yama.ptrace_scope is " + scope;
  return text + ")";
}

class Tracer {
 public:
  Tracer(const std::vector<pid_t>& tids, const Sampler& sampler, const Objection& objection)
      : sampler_(sampler), objection_(objection), waiting_(tids.begin(), tids.end()) {}

  std::map<pid_t, Trace> run() {
    while (!waiting_.empty() || !stopping_.empty()) {
      const bool asked = has_room() && ask_next();
      const bool settled = std::erase_if(stopping_, [this](const Request& request) { return settle(request); }) != 0;
      if (!asked && !settled) std::this_thread::sleep_for(poll_interval);
    }
    return std::move(traces_);
  }

 private:
  struct Request {
    pid_t tid;
    Clock::time_point made;
  };

  [[nodiscard]] bool has_room() const {
    const auto recent = [since = Clock::now() - overlap_period](const Request& each) { return each.made > since; };
    return !waiting_.empty() && std::count_if(stopping_.begin(), stopping_.end(), recent) < max_overlap;
  }

  // Returns false if the thread was put off.
  bool ask_next() {
    const pid_t tid = waiting_.front();
    waiting_.pop_front();
    const auto status = read_task_status(tid);
    if (status && status->uninterruptible() && Clock::now() < began_ + wake_deadline) {
      waiting_.push_back(tid);
      return false;
    }
    traces_[tid].obstacle = objection_(tid);
    if (traces_[tid].obstacle.empty()) request_stop(tid);
    return true;
  }

  void request_stop(pid_t tid) {
    if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) == 0 && ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) == 0) {
      stopping_.push_back({tid, Clock::now()});
    } else {
      const int error = errno;
      traces_[tid].obstacle = explain_refusal(error);
    }
  }

  // Returns whether there is nothing more to wait for.
  bool settle(const Request& request) {
    // Without WEXITED, an exit status stays for the parent, which may be this process. With WNOWAIT, a signal that
    // the stop holds back is delivered even if this process dies.
    siginfo_t stop{};
    if (waitid(P_PID, request.tid, &stop, WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) {
      traces_[request.tid].obstacle = ended;
      return true;
    }
    if (stop.si_pid != 0) {
      sample_and_release(request.tid, stop.si_status);
      return true;
    }
    if (Clock::now() < request.made + stop_deadline) return false;
    traces_[request.tid].obstacle = "the thread did not stop in time";
    return true;
  }

  void sample_and_release(pid_t tid, int stop_code) {
    const bool holds_signal = stop_code / 256 != PTRACE_EVENT_STOP;
    const long signal = stop_code % 256;
    // In a group stop, any EINTR is the work of whoever stopped the process. Detaching leaves it stopped.
    if (holds_signal || signal == SIGTRAP) cpu::restart_interrupted_call(tid);
    Trace& trace = traces_[tid];
    trace.sample = sampler_.sample_stopped(tid);
    ptrace(PTRACE_DETACH, tid, nullptr, holds_signal ? signal : 0L);
    if (!trace.sample) trace.obstacle = ended;
  }

  const Sampler& sampler_;
  const Objection& objection_;
  Clock::time_point began_ = Clock::now();
  std::deque<pid_t> waiting_;
  std::vector<Request> stopping_;
  std::map<pid_t, Trace> traces_;
};

}  // namespace

std::string reason_to_leave_alone(pid_t tid) {
  const auto status = read_task_status(tid);
  if (!status || status->ended()) return ended;
  if (status->tracer != 0) return "a debugger is attached (pid " + std::to_string(status->tracer) + ")";
  if (is_proc_foreign()) return "ptrace cannot be used, since /proc is that of another pid namespace";
  if (!may_call_ptrace()) return "ptrace is forbidden by a seccomp filter";
  if (status->uninterruptible()) return "the thread is in an uninterruptible sleep";
  const auto entry = read_kernel_entry(tid);
  if (entry && (may_return_short(*entry) || (!cpu::can_restart_calls && may_fail_when_stopped(*entry, tid))))
    return "a stop could cut its " + system_call_name(*entry) + " short";
  if (entry && may_end_late(*entry, tid)) return "a stop would restart the timeout of its " + system_call_name(*entry);
  return {};
}

// PTRACE_DETACH fails on a thread that has not stopped. The only way to withdraw the request is for the tracing
// thread to exit, so it is one made for the purpose.
std::map<pid_t, Trace> trace_threads(const std::vector<pid_t>& tids, const Sampler& sampler,
                                     const Objection& objection) {
  try {
    return std::async(std::launch::async, [&] { return Tracer(tids, sampler, objection).run(); }).get();
  } catch (const std::system_error& error) {
    std::map<pid_t, Trace> traces;
    for (const pid_t tid : tids)
      traces[tid].obstacle = "no thread could be started to trace it (" + error.code().message() + ")";
    return traces;
  }
}

}  // namespace cuhang::collect::native
