// Usage: read_stacks PID [--native | --exceptions]
// Prints what the collector finds, a line for each fact with tabs between the fields.
#include <algorithm>
#include <cstdio>
#include <string>

#include "collect/native/symbolizer.hpp"
#include "collect/python/merge.hpp"
#include "collect/python/threads.hpp"

namespace {

void print_exceptions(const cuhang::collect::python::PythonThreads& found) {
  for (const auto& [id, thread] : found.threads) {
    if (!thread.exception) continue;
    const auto& [type, message, unhandled, frames] = *thread.exception;
    std::printf("exception\t%s\t%s\t%d\n", type.c_str(), message.c_str(), unhandled);
    for (const auto& frame : frames)
      std::printf("raised\t%s\t%u\n", frame.function.substr(frame.function.rfind('.') + 1).c_str(), frame.line);
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace cuhang;
  using namespace cuhang::collect;
  if (argc < 2) return 2;
  const pid_t pid = std::stoi(argv[1]);
  const auto snapshots = native::snapshot_threads(pid);
  const auto found = collect::python::read_python(pid, snapshots);
  std::printf("process\t%s\t%s\n", found.version.c_str(), found.note.c_str());
  if (argc > 2 && std::string(argv[2]) == "--exceptions") return print_exceptions(found), 0;

  dump::Code code;
  native::CodeTable table(code);
  native::SourceLines sources(pid);
  std::vector<std::vector<native::Address>> addresses(snapshots.size());
  if (argc > 2) std::ranges::transform(snapshots, addresses.begin(), &native::ThreadSnapshot::addresses);
  const auto stacks = native::Symbolizer(pid, table).resolve(addresses);

  for (std::size_t i = 0; i < snapshots.size(); ++i) {
    const auto place = found.threads.find(snapshots[i].thread.id);
    if (place == found.threads.end()) continue;
    const auto& [id, thread] = *place;
    std::printf("thread\t%ld\t%d\t%d\t%s\n", id, thread.holds_gil, thread.waits_for_gil, thread.note.c_str());
    for (const std::size_t index : collect::python::merge(stacks[i], thread.frames, table, sources)) {
      const dump::Frame& frame = code.frames[index];
      std::printf("%s\t%s\t%s\t%u\t%s\n", frame.language == dump::Language::python ? "python" : "native",
                  frame.file.c_str(), frame.symbol.c_str(), frame.line, frame.source.c_str());
    }
  }
}
