#include "collect/stacks.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "collect/errand.hpp"
#include "collect/native/threads.hpp"
#include "collect/python/merge.hpp"
#include "collect/python/threads.hpp"
#include "dump/error.hpp"
#include "dump/json.hpp"

namespace cuhang::collect {
namespace {

using namespace std::chrono_literals;

constexpr auto soon = 400ms;
constexpr auto deadline = 20s;

// The shim knows a module by the name it was loaded under, which is often a link. /proc gives the file's own.
void follow_links(std::vector<RawSite>& sites) {
  std::map<std::string, std::string> files;
  for (RawSite& site : sites) {
    for (native::Address& address : site.native) {
      const auto [file, added] = files.try_emplace(address.path, address.path);
      std::error_code gone;
      if (const auto real = added ? std::filesystem::canonical(address.path, gone) : ""; !real.empty())
        file->second = real;
      address.path = file->second;
    }
  }
}

dump::Thread merged(dump::Thread seen, std::vector<dump::Thread>& recorded) {
  const auto found = std::ranges::find(recorded, seen.id, &dump::Thread::id);
  if (found == recorded.end()) return seen;
  seen.ranges = std::move(found->ranges);
  seen.call = std::move(found->call);
  seen.inner_call = std::move(found->inner_call);
  seen.recent_calls = std::move(found->recent_calls);
  recorded.erase(found);
  return seen;
}

void add_stacks(Reading& reading, pid_t pid) {
  dump::Dump& dump = reading.dump;
  const auto snapshots = pid == 0 ? std::vector<native::ThreadSnapshot>{} : native::snapshot_threads(pid);
  auto interpreter = pid == 0 ? python::PythonThreads{} : python::read_python(pid, snapshots);
  dump.process.python = interpreter.version;
  if (!interpreter.note.empty()) dump.gaps.push_back(interpreter.note);
  if (snapshots.empty()) dump.gaps.emplace_back("The threads have no stacks, because the process had ended.");

  follow_links(reading.sites);
  std::vector<std::vector<native::Address>> addresses;
  for (const native::ThreadSnapshot& snapshot : snapshots) addresses.push_back(snapshot.addresses);
  for (const RawSite& site : reading.sites) addresses.push_back(site.native);
  native::CodeTable table(dump.code);
  native::SourceLines sources(pid);
  const std::vector<dump::Stack> resolved = native::Symbolizer(pid, table).resolve(addresses);
  auto next = resolved.begin();
  const auto intern_next = [&](const std::vector<python::PythonFrame>& frames) {
    const dump::Stack stack = python::merge(*next++, frames, table, sources);
    return stack.empty() ? std::nullopt : std::optional(table.stack(stack));
  };

  std::vector<dump::Thread> recorded = std::exchange(dump.threads, {});
  for (const native::ThreadSnapshot& snapshot : snapshots) {
    dump::Thread& thread = dump.threads.emplace_back(merged(snapshot.thread, recorded));
    const python::PythonThread& python = interpreter.threads[thread.id];
    thread.stack = intern_next(python.frames);
    thread.holds_gil = python.holds_gil;
    thread.waits_for_gil = python.waits_for_gil;
    if (!python.note.empty()) thread.stack_note += (thread.stack_note.empty() ? "" : "; ") + python.note;
  }
  dump.threads.insert(dump.threads.end(), recorded.begin(), recorded.end());
  for (const RawSite& site : reading.sites) {
    const auto stack = intern_next(site.python);
    for (const auto& [stream, operation] : site.operations) dump.streams[stream].operations[operation].stack = stack;
  }
}

dump::Dump lacking_stacks(dump::Dump dump, const std::string& why) {
  dump.gaps.push_back("There are no stacks: " + why + ".");
  return dump;
}

}  // namespace

dump::Dump with_stacks(Reading reading, pid_t pid, const std::function<void(const dump::Dump&)>& meanwhile) {
  try {
    Errand errand([&] {
      add_stacks(reading, pid);
      return dump::to_json(reading.dump, {});
    });
    if (!errand.wait(soon) && meanwhile) meanwhile(lacking_stacks(reading.dump, "they were still being collected"));
    if (!errand.wait(deadline)) throw Error(fmt::format("collecting them took over {} s", deadline.count()));
    return dump::from_json(errand.result());
  } catch (const Error& error) {
    return lacking_stacks(std::move(reading.dump), error.what());
  }
}

}  // namespace cuhang::collect
