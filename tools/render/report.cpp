#include "render/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"
#include "render/compilers.hpp"
#include "render/graphs.hpp"
#include "render/machine.hpp"
#include "render/phrases.hpp"
#include "render/queues.hpp"
#include "render/stacks.hpp"
#include "render/warps.hpp"

namespace cuhang::render {
namespace {

using dump::Dump;
using dump::Stream;
using dump::Verdict;

constexpr std::size_t most_in_brief = 3;

std::string gpu_text(const Dump& dump, int device) {
  const dump::Gpu* gpu = dump::find_by(dump.gpus, &dump::Gpu::index, device);
  return gpu == nullptr ? fmt::format("GPU {}", device) : fmt::format("GPU {} ({})", device, gpu->name);
}

void write_culprit(Page& page, const Dump& dump, const dump::Position& position, bool one_of_several) {
  const dump::Operation* operation = dump::find_operation(dump, position);
  if (operation == nullptr) return;
  const Stream* stream = dump::find_stream(dump, position.stream);
  const std::string name = one_of_several ? dump::short_name(operation->name) + ", " : "";
  page.prose(
      operation->launch ? "  launched  " : "  queued    ",
      fmt::format("{}{}  {}", name, ago_text(dump, operation->queued_at),
                  operation->action <= dump::Action::memory && !operation->replay ? shape_text(*operation) : ""));
  page.prose(indent, fmt::format("by thread {} on {}, {}", operation->thread, stream_title(*stream),
                                 gpu_text(dump, stream->device)));
  write_place(page, dump.code, operation->stack, indent);
  if (operation->python_stack) {
    page.prose(indent, "That thread runs no Python, as in a backward pass. Python had last queued work");
    write_place(page, dump.code, operation->python_stack, indent);
  }
  if (!operation->ranges.empty()) page.prose(indent, fmt::format("in range {}", fmt::join(operation->ranges, " > ")));
  if (operation->launch && !operation->arguments.empty())
    page.prose(std::string(indent) + "with ", arguments_text(operation->arguments));
  if (operation->replay) write_graph(page, dump, *operation->replay);
}

void write_failure(Page& page, const Dump& dump, const Verdict& verdict) {
  if (!verdict.failure || !dump.failures[*verdict.failure].stack) return;
  const dump::Failure& failure = dump.failures[*verdict.failure];
  const std::string shape = failure.launch ? "  " + shape_text({.launch = failure.launch}) : "";
  const bool only_met = verdict.kind == dump::Kind::gpu_fault && !verdict.operations.empty();
  page.prose(only_met ? "  seen      " : "  launched  ",
             fmt::format("by thread {} on GPU {}{}", failure.thread, failure.device, only_met ? "" : shape));
  write_place(page, dump.code, failure.stack, indent);
}

void write_captures(Page& page, const Dump& dump) {
  for (const dump::Capture& capture : dump.captures) {
    page.prose("  capture   ", fmt::format("begun {} by thread {}", ago_text(dump, capture.began_at), capture.thread));
    write_place(page, dump.code, capture.stack, indent);
    const dump::Thread* thread = dump::find_thread(dump, capture.thread);
    if (thread == nullptr || !thread->stack || thread->call) continue;
    page.line(std::string(indent) + "that thread is now");
    write_place(page, dump.code, thread->stack, indent);
  }
}

// When no waiter shows a line of Python, or nobody waits, these are what the user wants to know.
void write_bystanders(Page& page, const Dump& dump, const Verdict& verdict) {
  const auto has_python = [&](const dump::Thread* thread) {
    return thread != nullptr && !dump::user_place(dump.code, thread->stack).python.empty();
  };
  const auto shows_python = [&](const dump::Waiter& waiter) {
    return has_python(dump::find_thread(dump, waiter.thread));
  };
  const dump::Thread* main = dump.threads.empty() ? nullptr : &dump.threads.front();
  if (verdict.state == dump::State::failed || verdict.operations.empty() || main == nullptr || !main->stack) return;
  if (!verdict.waiters.empty() && (!has_python(main) || std::ranges::any_of(verdict.waiters, shows_python))) return;
  page.prose("  meanwhile ", fmt::format("the main thread, {}, is {}", main->id, main->state));
  write_place(page, dump.code, main->stack, indent);
}

// The host runs ahead of the GPU, so what is stuck may belong to an earlier step.
void write_step(Page& page, const Dump& dump, const Verdict& verdict) {
  if (dump.process.step.empty()) return;
  const double began = dump.process.step_began_at.value_or(0);
  const auto is_earlier = [&](const dump::Position& position) {
    const dump::Operation* operation = dump::find_operation(dump, position);
    return operation != nullptr && operation->queued_at < began;
  };
  const bool is_later = !verdict.operations.empty() && std::ranges::all_of(verdict.operations, is_earlier);
  page.prose("  step      ", fmt::format("{} (begun {}{})", dump.process.step, ago_text(dump, began),
                                         is_later ? ", after that work was queued" : ""));
}

void write_waiters(Page& page, const Dump& dump, const Verdict& verdict) {
  for (const dump::Waiter& waiter : std::span(verdict.waiters).first(std::min(verdict.waiters.size(), most_in_brief))) {
    const std::string time =
        waiter.since < dump.taken_at ? ", for " + dump::duration_text(dump.taken_at - waiter.since) : "";
    page.prose("  waiting   ",
               fmt::format("thread {} {} {}{}", waiter.thread, waiter.polls ? "polls" : "in", waiter.call, time));
    if (const dump::Thread* thread = dump::find_thread(dump, waiter.thread))
      write_place(page, dump.code, thread->stack, indent);
  }
  if (verdict.waiters.size() > most_in_brief)
    page.line(fmt::format("{}and {} more threads", indent, verdict.waiters.size() - most_in_brief));
}

void write_queues(Page& page, const Dump& dump, const Verdict& verdict, std::size_t most) {
  const std::vector<const Stream*> streams = busy_streams(dump, verdict);
  for (const Stream* stream : std::span(streams).first(std::min(streams.size(), most)))
    write_queue(page, dump, verdict, *stream);
  if (streams.size() > most)
    page.line(fmt::format("  and {} more streams with unfinished work", dump::count_text(streams.size() - most)));
}

void write_evidence(Page& page, const Dump& dump, const Verdict& verdict, bool verbose) {
  for (const Stream& stream : verbose ? std::span(dump.streams) : std::span<const Stream>()) {
    page.gap();
    write_operations(page, dump, stream);
  }
  for (const dump::Graph& graph : verbose ? std::span(dump.graphs) : std::span<const dump::Graph>()) {
    page.gap();
    write_nodes(page, graph);
  }
  write_threads(page, dump, verdict, verbose);
  write_stack_method(page, dump);
  page.gap();
  write_machine(page, dump, verbose);
  if (!is_for_vendor(verdict)) write_logs(page, dump);
}

}  // namespace

std::string process_title(const dump::Process& process) {
  return process.pid == 0 ? process.name : fmt::format("{} (pid {})", process.name, process.pid);
}

std::string headline(const Dump& dump, const Verdict& verdict) {
  const std::string title = process_title(dump.process);
  const std::string time = dump::duration_text(verdict.stuck_for);
  if (verdict.state == dump::State::recovered)
    return fmt::format("{} was stuck for {}, and has recovered", title, time);
  if (verdict.kind == dump::Kind::crash) return title + " crashed";
  if (verdict.state == dump::State::failed)
    return title + (verdict.kind == dump::Kind::gpu_fault ? " had a fault on the GPU" : " lost work: a launch failed");
  if (verdict.state == dump::State::ok)
    return title + (verdict.kind == dump::Kind::healthy ? " is not stuck" : ": no verdict");
  if (verdict.state == dump::State::slow && dump.process.state == dump::ProcessState::ended)
    return fmt::format("{} had been at this for {} when it ended", title, time);
  if (verdict.state == dump::State::slow)
    return title + " is slow, not stuck" + (verdict.stuck_for == 0 ? "" : fmt::format(" ({} so far)", time));
  if (verdict.stuck_for == 0) return title + " is stuck";
  const bool ended = dump.process.state == dump::ProcessState::ended;
  return fmt::format("{} {} stuck for {}{}", title, ended ? "had been" : "has been", time,
                     ended ? " when it ended" : "");
}

void write_facts(Page& page, const Dump& dump, const Verdict& verdict, Detail detail) {
  for (const dump::Position& position :
       std::span(verdict.operations).first(std::min(verdict.operations.size(), most_in_brief))) {
    write_culprit(page, dump, position, verdict.operations.size() > 1);
  }
  if (verdict.state == dump::State::failed && verdict.operations.size() > most_in_brief) {
    page.line(fmt::format("{}and {} more places", indent, verdict.operations.size() - most_in_brief));
  }
  write_failure(page, dump, verdict);
  write_waiters(page, dump, verdict);
  write_crash(page, dump, detail == Detail::verbose);
  write_compilation(page, dump, verdict, detail == Detail::verbose);
  write_captures(page, dump);
  write_bystanders(page, dump, verdict);
  write_step(page, dump, verdict);
  if (!dump.process.test.empty()) page.line("  test      " + dump.process.test);
}

void write_chain(Page& page, const Verdict& verdict) {
  page.gap();
  const char* lead = "  chain     ";
  for (const std::string& step : verdict.chain) page.prose(std::exchange(lead, "         -> "), step);
}

void write_remarks(Page& page, const Verdict& verdict, std::span<const std::string> gaps) {
  for (const std::string& note : verdict.notes) page.prose("  note: ", note);
  page.prose("  fix:  ", verdict.advice);
  for (const std::string& gap : gaps) page.prose("  missing: ", gap);
}

void write_machine(Page& page, const Dump& dump, bool verbose) {
  page.prose("  process   ",
             fmt::format("{} on {}, at {}", fmt::join(dump.process.command, " "), dump.process.host, dump.taken));
  if (!dump.driver.cuda_version.empty()) {
    const std::string& version = dump.driver.kernel_module;
    page.prose("  driver    ", fmt::format("{}, for CUDA {}", version.empty() ? dump.driver.library : version,
                                           dump.driver.cuda_version));
  }
  for (const dump::Gpu& gpu : dump.gpus) {
    if (!verbose && gpu.allocations == 0 && dump::find_by(dump.streams, &Stream::device, gpu.index) == nullptr)
      continue;
    page.prose(fmt::format("  GPU {:<5} ", gpu.index),
               fmt::format("{}, {} of {} allocated", gpu.name, dump::bytes_text(gpu.allocated_bytes),
                           dump::bytes_text(gpu.total_bytes)));
  }
  for (const auto& [name, value] : dump.settings.environment) {
    if (verbose || name != "LD_PRELOAD") page.line(fmt::format("  setting   {}={}", name, value));
  }
}

void write_steps(Page& page, const std::vector<NextStep>& steps) {
  for (const NextStep& step : steps) {
    const std::string command = "  next: " + step.command;
    const std::string purpose = fmt::format("   ({})", step.purpose);
    const bool fits = command.size() + purpose.size() <= Page::width;
    page.verbatim(fits ? command + purpose : command);
    if (!fits) page.line("     " + purpose);
  }
}

void write_footer(Page& page, const Footer& footer) {
  page.gap();
  write_steps(page, footer.steps);
  if (!footer.dump_path.empty()) page.verbatim("  dump: " + footer.dump_path);
}

std::string calm_line(const Dump& dump, const Verdict& verdict, const std::string& dump_path) {
  return fmt::format("{}. {}{}", headline(dump, verdict), verdict.summary,
                     dump_path.empty() ? "" : " Until it ends there is more in " + dump_path);
}

std::string report(const Dump& dump, const Verdict& verdict, Detail detail, const Footer& footer, FullNames names) {
  Page page(names);
  page.line("cuhang: " + headline(dump, verdict));
  page.gap();
  page.prose("  ", verdict.summary);
  write_facts(page, dump, verdict, detail);
  write_warps(page, dump, detail);
  write_chain(page, verdict);
  page.gap();
  if (verdict.state != dump::State::failed || dump.crash || verdict.operations.size() > 1)
    write_queues(page, dump, verdict, detail == Detail::brief ? most_in_brief : 16);
  page.gap();
  if (is_for_vendor(verdict)) write_vendor_facts(page, dump, verdict);
  page.gap();
  write_remarks(page, verdict, dump.gaps);
  if (detail >= Detail::full && dump.process.pid != 0) write_evidence(page, dump, verdict, detail == Detail::verbose);
  write_footer(page, footer);
  return page.text();
}

}  // namespace cuhang::render
