#include "diagnose/crash.hpp"

#include <fmt/format.h>

#include <csignal>

#include "diagnose/waits.hpp"
#include "diagnose/wording.hpp"
#include "dump/lookup.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"
#include "record/compilers.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Crash;
using dump::Dump;

struct Suspect {
  std::string text;
  std::string advice;
};

constexpr const char* look_for_oom_killer =
    "Most often that is the kernel, when memory runs out: see dmesg | grep -i oom. Run fewer jobs at once, or add "
    "memory.";

// Linux numbers these alike on x86-64 and aarch64.
std::string signal_name(int signal) {
  static const std::map<int, const char*> names = {
      {SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"}, {SIGILL, "ILL"},   {SIGTRAP, "TRAP"}, {SIGABRT, "ABRT"},
      {SIGBUS, "BUS"},   {SIGFPE, "FPE"},   {SIGKILL, "KILL"}, {SIGUSR1, "USR1"}, {SIGSEGV, "SEGV"}, {SIGUSR2, "USR2"},
      {SIGPIPE, "PIPE"}, {SIGALRM, "ALRM"}, {SIGTERM, "TERM"}, {SIGXCPU, "XCPU"}, {SIGXFSZ, "XFSZ"}, {SIGSYS, "SYS"}};
  const auto name = names.find(signal);
  return name == names.end() ? fmt::format("signal {}", signal) : fmt::format("SIG{}", name->second);
}

// The access lies below the stack, and no further from the stack pointer than a probe reaches.
bool is_stack_overflow(const Crash& crash) {
  constexpr std::uint64_t reach = 64 * 1024;
  return crash.signal == SIGSEGV && crash.fault && crash.fault->address < crash.fault->stack_low_address &&
         crash.fault->address + reach >= crash.fault->stack_pointer_address;
}

// What a failed allocation would have run into, if anything.
std::optional<Suspect> shortage(const Crash& crash) {
  if (!crash.room) return std::nullopt;
  const dump::Room& room = *crash.room;
  const auto is_near = [](std::uint64_t used, std::optional<std::uint64_t> limit) {
    return limit && used >= *limit - *limit / 5;
  };
  if (is_near(room.virtual_bytes, room.virtual_limit_bytes))
    return Suspect{"It was close to its limit on address space.", "Raise that limit: ulimit -v unlimited"};
  if (is_near(room.resident_bytes, room.data_limit_bytes))
    return Suspect{"It was close to its limit on data.", "Raise that limit: ulimit -d unlimited"};
  if (room.available_bytes + room.free_swap_bytes < room.machine_bytes / 50)
    return Suspect{"The machine was nearly out of memory.", "Run fewer jobs at once, or add swap."};
  return std::nullopt;
}

Suspect overflow(const Crash& crash) {
  const std::uint64_t needed = crash.fault->stack_high_address - crash.fault->address;
  const std::string text =
      fmt::format("It was a stack overflow: the stack could not grow past {}.", dump::bytes_text(needed));
  const std::uint64_t limit = crash.room ? crash.room->stack_limit_bytes.value_or(UINT64_MAX) : UINT64_MAX;
  if (const auto lack = shortage(crash); lack && needed < limit / 2) return {text + " " + lack->text, lack->advice};
  return {text,
          "Raise the limit before the build: ulimit -s unlimited. If it still overflows, look for very deeply "
          "nested expressions or templates."};
}

std::string fault_text(const Crash& crash) {
  constexpr std::uint64_t null_pages = 64 * 1024;
  if (!crash.fault) return "One of its own instructions raised the signal; it was not a stack overflow.";
  const std::uint64_t address = crash.fault->address;
  if (crash.signal == SIGILL) return fmt::format("This processor cannot run the instruction at {:#x}.", address);
  if (crash.signal == SIGFPE)
    return fmt::format("The arithmetic at {:#x} failed, as a division by zero does.", address);
  if (crash.signal == SIGBUS)
    return fmt::format("Nothing lies behind address {:#x}, as when a mapped file is cut short or a disk is full.",
                       address);
  return fmt::format("It touched address {:#x}{}; it was not a stack overflow.", address,
                     address < null_pages ? ", through a null pointer" : "");
}

Suspect cause_of(const Dump& dump) {
  const Crash& crash = *dump.crash;
  if (crash.signal == 0) return {"No handler ran, which points to SIGKILL from outside.", look_for_oom_killer};
  if (crash.signal == SIGKILL) return {"That is a signal from outside.", look_for_oom_killer};
  if (crash.signal == SIGXCPU)
    return {"It had used up its limit on CPU time.", "Raise that limit: ulimit -t unlimited"};
  if (!crash.code) return {};
  if (crash.sender && crash.sender != dump.process.pid) {
    const std::string name = crash.sender_name.empty() ? "" : " (" + crash.sender_name + ")";
    return {fmt::format("It was a signal from outside, sent by process {}{}, and no fault of its own.", *crash.sender,
                        name)};
  }
  if (is_stack_overflow(crash)) return overflow(crash);
  const std::string text = crash.sender ? "It raised the signal itself, as a failed check does." : fault_text(crash);
  if (const auto lack = shortage(crash)) return {text + " " + lack->text, lack->advice};
  return {text,
          "If the same input fails every time, report it to NVIDIA, with the files that nvcc --keep leaves. If it "
          "fails only on some runs, also suspect this machine's memory, heat or power supply."};
}

void add_pending_work(const Dump& dump, dump::Verdict& verdict) {
  const std::uint64_t pending = dump::count_unfinished(dump);
  for (const Root& root : Waits(dump).all_roots()) {
    if (root.candidates.empty()) continue;
    if (verdict.operations.empty()) {
      verdict.summary += fmt::format(" Operations not seen to finish: {}, starting with {}.", dump::count_text(pending),
                                     names_of(dump, root.candidates));
    }
    verdict.operations.push_back({root.stream->id, root.candidates.front().sequence});
  }
  if (pending == 0) verdict.summary += " All its GPU work had finished.";
  for (const dump::Thread& thread : dump.threads) {
    if (thread.call)
      verdict.waiters.push_back(
          {thread.id, dump::user_call(dump.code, thread.stack, thread.call->name), false, thread.call->began_at});
  }
}

}  // namespace

dump::Verdict crash(const Dump& dump) {
  const std::string& name = dump.process.name;
  const Suspect cause = cause_of(dump);
  dump::Verdict verdict{dump::Kind::crash, dump::State::failed, name,
                        dump.crash->signal == 0 ? name + " ended without exiting."
                                                : fmt::format("{} died by {}.", name, signal_name(dump.crash->signal))};
  if (!cause.text.empty()) verdict.summary += " " + cause.text;
  if (!record::is_cuda_compiler(name)) add_pending_work(dump, verdict);
  verdict.advice = cause.advice;
  return verdict;
}

}  // namespace cuhang::diagnose
