// Builds dumps by hand. Each is taken at 100 s with a timeout of 10 s, and by default everything happened at 1 s.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "diagnose/diagnose.hpp"
#include "dump/dump.hpp"
#include "dump/words.hpp"
#include "redact/redact.hpp"
#include "render/report.hpp"

namespace cuhang::unit {

using dump::Action;
using dump::Position;
using dump::Progress;
using dump::StreamKind;

inline constexpr const char* program = "/home/user/app";
inline constexpr const char* driver = "/usr/lib/libcuda.so.580.1";

// A frame with its module's path, or with none for Python.
struct Line {
  std::string module;
  std::string symbol;
  std::string file;
  std::uint32_t line = 0;
};

struct Scene : dump::Dump {
  Scene() {
    taken_at = 100;
    settings.timeout = 10;
    process = {.pid = 7, .name = "app", .recorded = true};
  }

  // Streams and threads are numbered from 1, in the order in which they are added.
  dump::Stream& stream(std::uint64_t id) { return streams.at(id - 1); }
  dump::Operation& at(Position position) { return stream(position.stream).operations.at(position.sequence - 1); }

  std::uint64_t add_stream(StreamKind kind = StreamKind::non_blocking, std::uint64_t context = 1) {
    streams.push_back({.id = streams.size() + 1, .kind = kind, .context = context, .checked_at = taken_at});
    return streams.size();
  }

  Position queue(std::uint64_t id, Action action, const std::string& name, double time = 1) {
    dump::Stream& owner = stream(id);
    const Progress progress = owner.queued == owner.finished ? Progress::first : Progress::queued;
    owner.operations.push_back({++owner.queued, action, progress, name, name});
    owner.operations.back().queued_at = time;
    return {id, owner.queued};
  }

  Position launch(std::uint64_t id, const std::string& kernel, double time = 1) {
    const Position position = queue(id, Action::kernel, kernel, time);
    at(position).call = "cuLaunchKernel";
    at(position).launch = {{4, 1, 1}, {32, 1, 1}, 0};
    return position;
  }

  Position wait_for_event(std::uint64_t id, Position record) {
    const Position position = queue(id, Action::event_wait, "cuStreamWaitEvent");
    at(position).waits_for = record;
    return position;
  }

  void finish(Position position, double time) {
    dump::Stream& owner = stream(position.stream);
    owner.finished = position.sequence;
    owner.advanced_at = process.worked_at = time;
    for (dump::Operation& operation : owner.operations) {
      if (operation.sequence <= position.sequence) operation.progress = Progress::finished;
      if (operation.sequence == position.sequence + 1) operation.progress = Progress::first;
    }
  }

  dump::Thread& add_thread() {
    return threads.emplace_back(dump::Thread{.id = static_cast<std::int64_t>(threads.size() + 1)});
  }

  dump::Call& enter(const std::string& name, Action action, double time = 2) {
    return add_thread().call.emplace(dump::Call{.name = name, .action = action, .began_at = time});
  }

  void sync(Position position, double time = 2) {
    enter("cuStreamSynchronize", Action::sync, time).waits_for = position;
  }

  void poll(Position position, double first, double last) {
    stream(position.stream).poll = {add_thread().id, "cuStreamQuery", position.sequence, first, last};
  }

  // Innermost first. Equal frames stand once, as in a real dump.
  std::size_t add_stack(const std::vector<Line>& lines) {
    dump::Stack stack;
    for (const Line& line : lines) {
      dump::Frame frame{.symbol = line.symbol, .file = line.file, .line = line.line};
      if (line.module.empty()) frame.language = dump::Language::python;
      if (!line.module.empty()) frame.module = index_in(code.modules, {line.module});
      stack.push_back(index_in(code.frames, frame));
    }
    return index_in(code.stacks, stack);
  }

 private:
  template <class T>
  static std::size_t index_in(std::vector<T>& all, const T& one) {
    const std::size_t index = std::find(all.begin(), all.end(), one) - all.begin();
    if (index == all.size()) all.push_back(one);
    return index;
  }
};

// Thread 1 waits for the kernel "spin", which is all that stream 1 holds.
inline Scene stuck_scene(const std::string& kernel = "spin(int*)") {
  Scene scene;
  scene.sync(scene.launch(scene.add_stream(), kernel));
  return scene;
}

// The kind, and the culprit if there is one. Every scene that is judged also shows that redaction keeps the verdict.
inline std::string judge(const Scene& scene) {
  const dump::Verdict verdict = diagnose::diagnose(scene);
  redact::Aliases aliases;
  const dump::Verdict public_verdict = diagnose::diagnose(redact::redacted(scene, aliases));
  EXPECT_EQ(dump::word_for(public_verdict.kind), dump::word_for(verdict.kind)) << "after redaction";
  EXPECT_EQ(dump::word_for(public_verdict.state), dump::word_for(verdict.state)) << "after redaction";
  return std::string(dump::word_for(verdict.kind)) + (verdict.culprit.empty() ? "" : " " + verdict.culprit);
}

inline std::string notes_on(const Scene& scene) { return testing::PrintToString(diagnose::diagnose(scene).notes); }

inline std::string report_of(const dump::Dump& dump, render::Detail detail = render::Detail::full) {
  return render::report(dump, diagnose::diagnose(dump), detail, {});
}

inline testing::AssertionResult has(const std::string& text, const std::string& part) {
  const bool found = text.find(part) != std::string::npos;
  return testing::AssertionResult(found) << '"' << part << (found ? "\" is in:\n" : "\" is not in:\n") << text;
}

inline bool is_plain_text(const std::string& text) {
  return std::ranges::none_of(text, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7f; });
}

}  // namespace cuhang::unit
