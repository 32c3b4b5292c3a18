#include "render/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <map>
#include <set>

#include "dump/quantities.hpp"
#include "dump/words.hpp"
#include "render/literal.hpp"
#include "render/stacks.hpp"
#include "render/timeline.hpp"

namespace cuhang::render {
namespace {

using Nanoseconds = std::int64_t;

constexpr std::size_t most_processes = 64;
constexpr Bounds bounds_in_job{16, 128};

// Marks that share a tick of the record's clock are set side by side inside its first millisecond.
constexpr Nanoseconds tick = 1'000'000;
constexpr Nanoseconds widest_slot = 50'000;
constexpr Nanoseconds narrowest_slot = 300;

// Times are read as doubles. This much room between two slices, and around a flow's end, survives that for years.
constexpr Nanoseconds inset = 50;

struct Slice {
  Nanoseconds begin = 0;
  Nanoseconds end = 0;
  int track = 0;
};

struct Subject {
  std::string title;
  std::string headline;
  dump::Verdict verdict;
  Timeline timeline;
  dump::Code code;
  double offset = 0;  // Of its record's clock from the trace's.
};

Nanoseconds nanoseconds(double seconds) { return std::llround(seconds * 1e6) * 1000; }
double microseconds(Nanoseconds time) { return static_cast<double>(time) / 1e3; }

Literal stack_of(const dump::Code& code, std::optional<std::size_t> stack, bool whole) {
  Page page;
  if (stack) whole ? write_stack(page, code, *stack, "", false) : write_place(page, code, stack, "");
  return page.text().empty() ? Literal() : page.blocks().front().rows;
}

// Perfetto drops a slice that overlaps another of its track, and a flow that runs backwards in time.
class Writer {
 public:
  void open_process(const std::string& title, const std::string& headline, const dump::Verdict& verdict,
                    Nanoseconds begin, Nanoseconds end) {
    process_ = track_ + 1;
    describe("process_name", process_, title);
    add_slice({begin, std::max(end, begin + tick), open_track("verdict")}, "verdict", headline,
              Literal::object({{"kind", dump::word_for(verdict.kind)},
                               {"culprit", verdict.culprit},
                               {"summary", verdict.summary},
                               {"chain", verdict.chain},
                               {"fix", verdict.advice}}));
  }

  int open_track(const std::string& title) {
    describe("thread_name", ++track_, title);
    return track_;
  }

  void add_slice(Slice slice, const char* category, const std::string& name, const Literal& arguments) {
    add(Literal::object({{"ph", "X"},
                         {"cat", category},
                         {"name", name},
                         {"pid", process_},
                         {"tid", slice.track},
                         {"ts", microseconds(slice.begin)},
                         {"dur", microseconds(slice.end - slice.begin - inset)},
                         {"args", arguments}}));
  }

  void add_subject(const Subject& subject) {
    const Timeline& timeline = subject.timeline;
    subject_ = &subject;
    open_process(subject.title, subject.headline, subject.verdict, at(timeline.stalled_at.value_or(timeline.now)),
                 at(timeline.now));
    slices_.clear();
    launchers_.clear();
    for (const Link& link : timeline.links) {
      if (!link.is_wait) launchers_[key_of(link.to)] = key_of(link.from);
    }
    for (std::size_t lane = 0; lane < timeline.lanes.size(); ++lane) add_lane(lane, timeline.lanes[lane]);
    for (const Link& link : timeline.links) add_flow(link);
  }

  std::string finish() && { return R"({"displayTimeUnit":"ms","traceEvents":[)" + events_ + "\n]}\n"; }

 private:
  using Key = std::pair<std::size_t, std::optional<std::size_t>>;

  static Key key_of(const Anchor& anchor) { return {anchor.lane, anchor.mark}; }

  [[nodiscard]] Nanoseconds at(double time) const { return nanoseconds(subject_->offset) + nanoseconds(time); }

  void add(const Literal& event) { (events_ += events_.empty() ? "\n" : ",\n") += event.text(); }

  void describe(const char* what, int track, const std::string& name) {
    add(Literal::object(
        {{"ph", "M"}, {"name", what}, {"pid", process_}, {"tid", track}, {"args", Literal::object({{"name", name}})}}));
  }

  void add_mark(Key key, Slice slice, const char* category, const Mark& mark) {
    const bool is_span = !key.second;
    slices_[key] = slice;
    add_slice(slice, category, is_span ? mark.state + " " + mark.name : mark.name,
              Literal::object({{"state", mark.state},
                               {"details", mark.details.empty() ? Literal() : mark.details},
                               {"stack", stack_of(subject_->code, mark.stack, is_span)}}));
  }

  void add_lane(std::size_t number, const Lane& lane) {
    const int upper = lane.is_stream ? open_track(lane.title) : 0;
    const int track = open_track(lane.is_stream ? lane.title + ", as queued" : lane.title);
    std::map<double, Nanoseconds> crowds;
    for (const Mark& mark : lane.marks) ++crowds[mark.begin];
    Nanoseconds free_from = 0;
    for (std::size_t i = 0; i < lane.marks.size(); ++i) {
      const Mark& mark = lane.marks[i];
      const auto launcher = launchers_.find({number, i});
      const Nanoseconds launched = launcher == launchers_.end() ? 0 : slices_[launcher->second].begin;
      const Nanoseconds begin = std::max({at(mark.begin), free_from, launched});
      free_from = std::max(at(mark.end), begin + std::clamp(tick / crowds[mark.begin], narrowest_slot, widest_slot));
      add_mark({number, i}, {begin, free_from, track}, lane.is_stream ? "operation" : "call", mark);
    }
    if (lane.advanced_at) {
      const Nanoseconds seen = std::max(at(*lane.advanced_at), narrowest_slot);
      add_slice({seen - narrowest_slot, seen, upper}, "progress", "last seen to finish work", {});
    }
    if (!lane.span) return;
    const Nanoseconds begin = std::max(at(lane.span->begin), overlaps(lane) ? narrowest_slot : free_from);
    const int own = lane.is_stream ? upper : overlaps(lane) ? open_track(lane.title + ", meanwhile") : track;
    add_mark({number, std::nullopt}, {begin, std::max(at(lane.span->end), begin + narrowest_slot), own},
             lane.is_stream ? "head" : "wait", *lane.span);
  }

  // Each end is bound to the slice that encloses it.
  void add_flow(const Link& link) {
    const Slice& from = slices_[key_of(link.from)];
    const Slice& to = slices_[key_of(link.to)];
    const Nanoseconds start = link.is_wait ? std::min(from.end, to.end) - 3 * inset : from.begin + inset;
    const Nanoseconds finish = link.is_wait ? to.end - 2 * inset : to.begin + 2 * inset;
    if (start <= from.begin) return;
    const auto add_end = [&](const char* phase, Nanoseconds time, int track) {
      add(Literal::object({{"ph", phase},
                           {"cat", "flow"},
                           {"name", link.is_wait ? "waits for" : "queues"},
                           {"id", flows_},
                           {"pid", process_},
                           {"tid", track},
                           {"ts", microseconds(time)},
                           {"bp", "e"}}));
    };
    ++flows_;
    add_end("s", start, from.track);
    add_end("f", finish, to.track);
  }

  std::string events_;
  int process_ = 0;  // Pids and thread ids recur from host to host, so the trace has numbers of its own.
  int track_ = 0;
  int flows_ = 0;
  const Subject* subject_ = nullptr;
  std::map<Key, Slice> slices_;
  std::map<Key, Key> launchers_;
};

Subject subject_of(const dump::Dump& dump, const dump::Verdict& verdict, Bounds bounds) {
  return {process_title(dump.process) + " on " + dump.process.host, headline(dump, verdict), verdict,
          timeline_of(dump, verdict, bounds), dump.code};
}

std::optional<double> seconds_since_epoch(const std::string& utc) {
  std::tm time{};
  const char* fraction = strptime(utc.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  if (fraction == nullptr) return std::nullopt;
  return static_cast<double>(timegm(&time)) + (*fraction == '.' ? std::min(std::strtod(fraction, nullptr), 1.0) : 0);
}

// One of each group in turn, so that a large group cannot crowd out the others.
std::vector<const dump::Attendee*> chosen_members(const dump::JobVerdict& job) {
  std::map<std::pair<std::size_t, std::size_t>, const dump::Attendee*> chosen;
  std::set<std::size_t> dumps;
  const std::vector<std::size_t> groups = shown_groups(job, most_processes);
  for (std::size_t round = 0; round < most_processes; ++round) {
    for (const std::size_t group : groups) {
      const std::vector<dump::Attendee>& members = job.groups[group].members;
      if (round < members.size() && dumps.size() < most_processes && dumps.insert(members[round].dump).second)
        chosen[{group, round}] = &members[round];
    }
  }
  std::vector<const dump::Attendee*> members;
  members.reserve(chosen.size());
  for (const auto& [place, member] : chosen) members.push_back(member);
  return members;
}

// A process whose record has no date, or an absurd one, is taken to have begun with the first.
std::vector<Subject> subjects_of(const dump::JobVerdict& job, const ExampleReader& read) {
  constexpr double widest_skew = 1e7;
  std::vector<Subject> subjects;
  std::optional<double> origin;
  double earliest = 0;
  for (const dump::Attendee* member : chosen_members(job)) {
    const std::optional<Example> example = read(member->dump);
    if (!example) continue;
    Subject& subject = subjects.emplace_back(subject_of(example->dump, example->verdict, bounds_in_job));
    if (member->rank) subject.title = fmt::format("rank {}: {}", *member->rank, subject.title);
    const std::optional<double> began = seconds_since_epoch(example->dump.process.record_began);
    if (!origin) origin = began;
    if (began && std::abs(*began - *origin) < widest_skew) subject.offset = *began - *origin;
    earliest = std::min(earliest, subject.offset);
  }
  for (Subject& subject : subjects) subject.offset -= earliest;
  return subjects;
}

}  // namespace

std::string trace(const dump::Dump& dump, const dump::Verdict& verdict) {
  Writer writer;
  writer.add_subject(subject_of(dump, verdict, {}));
  return std::move(writer).finish();
}

std::string job_trace(const dump::JobVerdict& job, const ExampleReader& read) {
  const std::vector<Subject> subjects = subjects_of(job, read);
  Nanoseconds end = 0;
  Nanoseconds begin = subjects.empty() ? 0 : INT64_MAX;
  for (const Subject& subject : subjects) {
    end = std::max(end, nanoseconds(subject.offset + subject.timeline.now));
    begin = std::min(begin, nanoseconds(subject.offset + subject.timeline.stalled_at.value_or(subject.timeline.now)));
  }
  Writer writer;
  writer.open_process(
      fmt::format("job {}: {} of {} processes", job.job.id, subjects.size(), dump::count_text(job.processes)),
      headline(job), job.verdict, begin, end);
  for (const std::size_t number : shown_groups(job, most_processes)) {
    const dump::Lookalikes& group = job.groups[number];
    writer.add_slice({begin, std::max(end, begin + tick), writer.open_track("same stack")}, "group",
                     group.ranks + (group.blamed ? ", to blame" : ""), {});
  }
  for (const Subject& subject : subjects) writer.add_subject(subject);
  return std::move(writer).finish();
}

}  // namespace cuhang::render
