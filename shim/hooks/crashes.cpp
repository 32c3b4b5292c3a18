// The handler allocates nothing, since the crash may be inside malloc. The watchdog's thread starts the collector.
#include "hooks/crashes.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unwind.h>

#include <algorithm>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "hooks/rebinding.hpp"
#include "hooks/signal_context.hpp"
#include "recorder/log.hpp"

namespace cuhang::hooks {
namespace {

using Action = struct sigaction;

constexpr std::array caught = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, SIGXCPU, SIGTERM};
// To die by one of these is no crash, but a record that it left behind would pass for SIGKILL.
constexpr std::array unreported = {SIGPIPE, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXFSZ};
constexpr std::size_t spare_stack_size = 64 * 1024;
constexpr record::Nanoseconds time_for_report = 10 * record::second;

record::Record* shared = nullptr;
const recorder::RecordFile* shared_file = nullptr;
void* spare_stack = nullptr;
std::array<pid_t, 32> ancestors{};  // From the parent up. Noted early, since a signal to the build breaks the chain.
std::size_t ancestor_count = 0;
std::array<Action, NSIG> programs_actions{};  // What the program believes to be installed.
std::atomic<bool> catching{false};
std::atomic<pid_t> handling_thread{0};
std::atomic<int> signal_in_hand{0};
sigjmp_buf* end_of_backtrace = nullptr;

bool is_catching() { return catching && shared->header.pid == getpid(); }

// The file reads "PID (NAME) STATE PARENT ...".
pid_t parent_of(pid_t pid) {
  std::array<char, 128> text{};
  snprintf(text.data(), text.size(), "/proc/%d/stat", pid);
  const int file = open(text.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  text = {};
  const bool was_read = read(file, text.data(), text.size() - sizeof ") S ") > 0;
  close(file);
  const char* end_of_name = was_read ? std::strrchr(text.data(), ')') : nullptr;
  return end_of_name == nullptr ? 0 : static_cast<pid_t>(std::strtol(end_of_name + std::strlen(") S "), nullptr, 10));
}

void note_ancestors() {
  const int saved_errno = errno;
  pid_t next = getppid();
  do {
    ancestors[ancestor_count++] = next;
  } while (ancestor_count < ancestors.size() && (next = parent_of(next)) != 0);
  errno = saved_errno;
}

bool is_ended_from_above(int number, pid_t sender) {
  return number == SIGTERM && std::count(ancestors.begin(), ancestors.begin() + ancestor_count, sender) != 0;
}

// Returning from the handler repeats the instruction, and so the signal.
bool will_recur(const siginfo_t& signal) {
  return signal.si_code > 0 && (signal.si_signo == SIGSEGV || signal.si_signo == SIGBUS || signal.si_signo == SIGILL ||
                                signal.si_signo == SIGFPE);
}

bool is_from_outside(const siginfo_t& signal) {
  return signal.si_code <= 0 ? signal.si_pid != getpid() : signal.si_signo == SIGXCPU;
}

_Unwind_Reason_Code note_frame(_Unwind_Context* context, void* depth_so_far) {
  auto& addresses = shared->crash.addresses;
  std::size_t& depth = *static_cast<std::size_t*>(depth_so_far);
  const std::uint64_t address = _Unwind_GetIP(context);
  if (depth != 0 && address != 0) addresses[depth++] = address - 1;
  if (depth == 0 && address == addresses[0]) depth = 1;  // The handler's own frames end here.
  return depth == addresses.size() ? _URC_END_OF_STACK : _URC_NO_REASON;
}

void note(const siginfo_t& signal, const ucontext_t& context) {
  const Interrupted registers = interrupted_in(context);
  shared->crash = {.code = signal.si_code,
                   .sender = signal.si_code <= 0 ? signal.si_pid : 0,
                   .thread = handling_thread,
                   .fault_address = will_recur(signal) ? reinterpret_cast<std::uint64_t>(signal.si_addr) : 0,
                   .stack_pointer = registers.stack_pointer,
                   .addresses = {registers.program_counter}};
  sigjmp_buf escape;
  std::size_t depth = 0;
  end_of_backtrace = &escape;  // A damaged stack makes the unwinder fault.
  if (sigsetjmp(escape, 1) == 0) _Unwind_Backtrace(note_frame, &depth);
  end_of_backtrace = nullptr;
  signal_in_hand = signal.si_signo;
}

// SIGTERM is news only if it was meant for this stage alone, and not for the whole build.
bool is_news(int number) {
  if (number != SIGTERM) return true;
  const auto is_orphan = [] { return getppid() != ancestors[0]; };
  return !is_ended_from_above(number, shared->crash.sender) && !record::wait_until(is_orphan, 50 * record::millisecond);
}

// The program's handlers may ask for a spare stack, which they would not have had.
void step_aside(ucontext_t& context) {
  catching = false;
  for (const int number : caught) sigaction(number, &programs_actions[number], nullptr);
  if (context.uc_stack.ss_sp == spare_stack) context.uc_stack.ss_flags = SS_DISABLE;
}

// It arrives once the handler has returned, so that a core file shows the program's own registers.
void send_again(siginfo_t& signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal.si_signo);
  pthread_sigmask(SIG_BLOCK, &one, nullptr);
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), signal.si_signo, &signal) != 0)
    raise(signal.si_signo);
}

void call_programs_handler(siginfo_t& signal, ucontext_t& context) {
  const Action action = programs_actions[signal.si_signo];
  if ((action.sa_flags & SA_RESETHAND) != 0) programs_actions[signal.si_signo] = {};
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(signal.si_signo, &signal, &context)
                                      : action.sa_handler(signal.si_signo);
}

// The program may survive it, as cicc does the first.
void let_program_handle(siginfo_t& signal, ucontext_t& context) {
  call_programs_handler(signal, context);
  signal_in_hand = 0;
  handling_thread = 0;
  if (is_ended_from_above(signal.si_signo, signal.si_pid)) return;
  recorder::log(recorder::LogLevel::warn, "%s (pid %d) was sent signal %d from outside, and has survived it",
                program_invocation_short_name, getpid(), signal.si_signo);
}

// Another thread's crash comes first, and most likely ends the process.
void take_turn() {
  const auto self = static_cast<pid_t>(syscall(SYS_gettid));
  const auto is_ours = [&] {
    pid_t holder = 0;
    return handling_thread.compare_exchange_strong(holder, self) || holder == self;
  };
  record::wait_until(is_ours, 2 * time_for_report);
}

void on_signal(int number, siginfo_t* signal, void* raw_context) {
  const int saved_errno = errno;
  auto& context = *static_cast<ucontext_t*>(raw_context);
  if (is_catching()) {
    take_turn();
    if (end_of_backtrace != nullptr && will_recur(*signal)) siglongjmp(*end_of_backtrace, 1);
    if (signal_in_hand == 0) note(*signal, context);
    if (is_from_outside(*signal) && programs_actions[number].sa_handler != SIG_DFL) {
      let_program_handle(*signal, context);
      errno = saved_errno;
      return;
    }
    report_signal_in_hand();
    shared_file->remove();
  }
  step_aside(context);
  if (!will_recur(*signal)) send_again(*signal);
  errno = saved_errno;
}

void on_unreported_signal(int number, siginfo_t* signal, void* context) {
  if (programs_actions[number].sa_handler != SIG_DFL)
    return call_programs_handler(*signal, *static_cast<ucontext_t*>(context));
  const int saved_errno = errno;
  if (is_catching()) shared_file->remove();
  sigaction(number, &programs_actions[number], nullptr);
  send_again(*signal);
  errno = saved_errno;
}

bool is_among(std::span<const int> numbers, int number) { return std::ranges::count(numbers, number) != 0; }

// An ignored signal stays ignored, also for the programs that this one starts.
void install(int number) {
  Action ours{};
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | (programs_actions[number].sa_flags & SA_RESTART);
  if (is_among(unreported, number)) {
    ours = programs_actions[number];
    ours.sa_sigaction = on_unreported_signal;
    ours.sa_flags = SA_SIGINFO | (ours.sa_flags & (SA_RESTART | SA_NODEFER | SA_ONSTACK));
  }
  sigaction(number, programs_actions[number].sa_handler == SIG_IGN ? &programs_actions[number] : &ours, nullptr);
}

bool is_kept_from_program(int number) {
  return (is_among(caught, number) || is_among(unreported, number)) && is_catching();
}

int programs_sigaction(int number, const Action* action, Action* previous) {
  if (!is_kept_from_program(number)) return sigaction(number, action, previous);
  const Action before = programs_actions[number];
  if (action != nullptr) programs_actions[number] = *action, install(number);
  if (previous != nullptr) *previous = before;
  return 0;
}

sighandler_t programs_signal(int number, sighandler_t handler) {
  if (!is_kept_from_program(number)) return std::signal(number, handler);
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  programs_sigaction(number, &action, &action);
  return action.sa_handler;
}

void make_spare_stack() {
  stack_t present{};
  if (sigaltstack(nullptr, &present) != 0 || (present.ss_flags & SS_DISABLE) == 0) return;
  spare_stack = mmap(nullptr, spare_stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const stack_t spare{.ss_sp = spare_stack, .ss_size = spare_stack_size};
  if (spare_stack != MAP_FAILED) sigaltstack(&spare, nullptr);
}

}  // namespace

void catch_crashes(record::Record& record, const recorder::RecordFile& file) {
  shared = &record;
  shared_file = &file;
  note_ancestors();
  make_spare_stack();
  rebind_imports(std::array{Rebinding{"sigaction", reinterpret_cast<void*>(programs_sigaction)},
                            Rebinding{"signal", reinterpret_cast<void*>(programs_signal)}});
  catching = true;
  for (int number = 1; number < NSIG; ++number) {
    if (!is_kept_from_program(number)) continue;
    sigaction(number, nullptr, &programs_actions[number]);
    install(number);
  }
}

void report_signal_in_hand() {
  const int number = is_catching() ? signal_in_hand.exchange(0) : 0;
  if (number == 0 || !is_news(number)) return;
  record::store(shared->crash.signal, number);
  shared->header.requests.doorbell.ring();
  if (record::wait_until([] { return record::load(shared->crash.reported) != 0; }, time_for_report)) return;
  recorder::log(recorder::LogLevel::error, "%s (pid %d) is ending by signal %d, and no report could be made in time",
                program_invocation_short_name, getpid(), number);
}

}  // namespace cuhang::hooks
