#include "collect/reading.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>

#include "collect/compilations.hpp"
#include "collect/guidance.hpp"
#include "collect/launcher.hpp"
#include "collect/machine.hpp"
#include "collect/native/demangle.hpp"
#include "collect/native/files.hpp"
#include "collect/work_reader.hpp"
#include "dump/names.hpp"
#include "dump/quantities.hpp"
#include "record/pace.hpp"
#include "record/settings.hpp"

namespace cuhang::collect {
namespace {

using record::Record;

std::string utc_text(record::Nanoseconds since_epoch) {
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(since_epoch / record::second),
                     std::abs(since_epoch / record::millisecond % 1000));
}

// Quotes hold one pattern, as in a list of a shell or of JSON.
std::vector<std::string> patterns_in(std::string_view text) {
  std::vector<std::string> patterns;
  for (bool quoted = false; !text.empty(); quoted = !quoted) {
    const std::string_view part = text.substr(0, text.find_first_of("\"'"));
    text.remove_prefix(std::min(text.size(), part.size() + 1));
    if (part.find_first_not_of("[],; \t\n") == std::string::npos) continue;
    // Blanks separate patterns only where commas do not, since a C++ name can hold them.
    const char* separators = quoted || part.find_first_of(",;(") != std::string::npos ? ",;\n" : " \t\n";
    for (const std::string_view pattern : dump::split_outside_brackets(part, separators))
      patterns.push_back(native::demangle(native::trim(pattern)));
  }
  return patterns;
}

dump::Settings read_settings(const Record& record) {
  dump::Settings settings{.timeout = to_seconds(record.settings.timeout)};
  if (record.settings.kill_after > 0) settings.kill_after = to_seconds(record.settings.kill_after);
  if (record.settings.idle_timeout > 0) settings.idle_timeout = to_seconds(record.settings.idle_timeout);
  settings.ignore_kernels = patterns_in(text_in(record.settings.ignore_kernels));
  settings.environment = relevant_environment({record.environment.data(), record.environment.size()});
  if (record.settings.gpu_dump != record::GpuDump::off)
    settings.gpu_dump = record.settings.gpu_dump == record::GpuDump::core ? "core" : "attach";
  return settings;
}

std::string uuid_text(std::span<const std::uint8_t, 16> bytes) {
  const auto part = [&](std::size_t from, std::size_t count) { return native::to_hex(bytes.subspan(from, count)); };
  return fmt::format("GPU-{}-{}-{}-{}-{}", part(0, 4), part(4, 2), part(6, 2), part(8, 2), part(10, 6));
}

void read_driver(const Record& record, dump::Dump& dump) {
  const int version = record.header.driver_version;
  if (version > 0) dump.driver = {dump::cuda_version_text(version), text_in(record.driver_library)};
  for (int index = 0; index < static_cast<int>(record::max_gpus); ++index) {
    const record::Gpu& gpu = record.gpus[index];
    if (gpu.name[0] == '\0') continue;
    dump.gpus.push_back({index, text_in(gpu.name), uuid_text(gpu.uuid), text_in(gpu.pci_bus),
                         fmt::format("{}.{}", gpu.major, gpu.minor), gpu.multiprocessors, gpu.total_bytes,
                         gpu.allocated_bytes, gpu.allocations});
  }
}

void read_counts(const Record& record, dump::Dump& dump) {
  const record::Counts& counts = record.header.counts;
  dump.counts = {0,
                 counts.unmarked_operations,
                 counts.dropped_operations,
                 counts.dropped_threads,
                 counts.unlisted_stream_calls,
                 counts.dropped_names,
                 counts.streams_created,
                 counts.forks};
  for (const record::Stream& stream : record.streams) dump.counts.kernel_launches += stream.kernels;
  if (counts.dropped_threads != 0) {
    dump.gaps.push_back(fmt::format("The calls of {} threads were not recorded: the record holds {} threads at a time.",
                                    counts.dropped_threads, record::max_threads));
  }
  if (counts.unlisted_stream_calls != 0) {
    dump.gaps.push_back(
        fmt::format("Some streams were not watched: the record holds {} streams at a time.", record::max_streams));
  }
  if (record.ranks.dropped_communicators != 0) {
    dump.gaps.push_back(fmt::format("{} communicators were not watched: the record holds {} at a time.",
                                    record.ranks.dropped_communicators, record::max_communicators));
  }
  if (counts.dropped_names != 0)
    dump.gaps.emplace_back("Some names and launch sites were lost, because the record was full.");
}

}  // namespace

dump::Dump blank_dump() {
  return {.cuhang_version = CUHANG_VERSION, .taken = utc_text(record::read_clock(CLOCK_REALTIME))};
}

std::map<std::string, std::string> relevant_environment(std::string_view block) {
  std::map<std::string, std::string> variables;
  for (const std::string_view assignment : native::split(block, '\0')) {
    const std::string_view name = assignment.substr(0, assignment.find('='));
    if (name == assignment || std::ranges::find(record::relevant_variables, name) == record::relevant_variables.end())
      continue;
    variables.emplace(name, assignment.substr(name.size() + 1));
  }
  return variables;
}

Reading read_record(const Record& record, record::Nanoseconds now) {
  const record::Header& header = record.header;
  Reading reading{blank_dump(), {}};
  dump::Dump& dump = reading.dump;
  reading.began_since_epoch = header.began_since_epoch;
  WorkReader work(record);
  const double silence = work.time(now) - work.time(header.pulse.beat_at);
  const record::Nanoseconds timeout = std::max<record::Nanoseconds>(record.settings.timeout, 0);
  dump.taken_at = work.time(silence > to_seconds(record::longest_silence(timeout)) ? header.pulse.beat_at : now);
  dump.process = {.pid = header.pid,
                  .recorded = true,
                  .record_began = utc_text(header.began_since_epoch),
                  .resumed_at = work.time(header.pulse.resumed_at)};
  std::string_view command(record.command.data(), record.command.size());
  command = command.substr(0, command.find_last_not_of('\0') + 1);
  for (const std::string_view word : native::split(command, '\0')) dump.process.command.emplace_back(word);
  dump.process.worked_at = work.time(header.opencl_worked_at);
  for (const record::Stream& stream : record.streams)
    dump.process.worked_at = std::max(dump.process.worked_at, work.time(stream.worked_at));
  if (const auto placement = placement_of(record)) dump.job = placement->job;
  dump.settings = read_settings(record);
  read_driver(record, dump);
  dump.machine = read_driver_log(record);
  read_counts(record, dump);
  dump.threads = work.threads();
  dump.streams = work.streams();
  dump.graphs = work.graphs();
  dump.communicators = work.communicators();
  dump.captures = work.captures();
  dump.failures = work.failures();
  reading.sites = work.take_sites();
  dump.code.stacks.resize(reading.sites.size());
  dump.process.exiting = header.pulse.stage != record::Stage::running;
  read_compilations(record, dump);
  dump.process.active_at = dump.process.worked_at;
  for (const dump::Stream& stream : dump.streams) {
    if (!stream.operations.empty())
      dump.process.active_at = std::max(dump.process.active_at, stream.operations.back().queued_at);
  }
  read_guidance(record, work, dump);
  return reading;
}

}  // namespace cuhang::collect
