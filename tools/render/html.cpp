// Only data is written here. The scripts in web/ lay it out, and put it on the page as text, never as markup.
#include "render/html.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "dump/lookup.hpp"
#include "dump/words.hpp"
#include "render/machine.hpp"
#include "render/phrases.hpp"
#include "render/queues.hpp"
#include "render/stacks.hpp"
#include "render/timeline.hpp"
#include "render/warps.hpp"

namespace cuhang::render {

// web/page.html with its style and scripts, cut where the title, the report and the data go.
extern const std::array<std::string_view, 4> page_pieces;

namespace {

using dump::Dump;
using dump::JobVerdict;
using dump::Verdict;

constexpr Bounds usual_bounds{8, 24};
constexpr Bounds verbose_bounds{400, 200};
constexpr std::size_t most_verbose_groups = 64;

// The blocks of what `write` puts on a page.
Literals blocks_of(const std::function<void(Page&)>& write) {
  Page page;
  write(page);
  Literals blocks;
  for (const Block& block : page.blocks()) {
    if (!block.rows.empty()) blocks.emplace_back(block.rows);
  }
  return blocks;
}

Literals place_of(const dump::Code& code, std::optional<std::size_t> stack) {
  return blocks_of([&](Page& page) { write_place(page, code, stack, indent); });
}

Literal literal_of(const dump::Code& code, const Mark& mark) {
  constexpr std::array tones = {"done", "pending", "blamed"};
  return Literal::object({{"name", mark.name},
                          {"state", mark.state},
                          {"tone", tones.at(static_cast<std::size_t>(mark.tone))},
                          {"begin", mark.begin},
                          {"end", mark.end},
                          {"details", mark.details},
                          {"place", place_of(code, mark.stack)}});
}

Literal literal_of(const dump::Code& code, const Timeline& timeline) {
  Literals lanes;
  for (const Lane& lane : timeline.lanes) {
    Literals marks;
    for (const Mark& mark : lane.marks) marks.push_back(literal_of(code, mark));
    lanes.push_back(Literal::object({{"title", lane.title},
                                     {"isStream", lane.is_stream},
                                     {"marks", marks},
                                     {"span", lane.span ? literal_of(code, *lane.span) : Literal()},
                                     {"overlaps", overlaps(lane)},
                                     {"behind", lane.behind},
                                     {"advanced", lane.advanced_at}}));
  }
  Literals links;
  for (const Link& link : timeline.links)
    links.emplace_back(Literals{link.from.lane, link.from.mark, link.to.lane, link.to.mark, link.is_wait});
  return Literal::object({{"now", timeline.now},
                          {"stalled", timeline.stalled_at},
                          {"lanes", lanes},
                          {"links", links},
                          {"omitted", timeline.omitted_lanes}});
}

// The verdict leaves out a chain of one step, which its text already tells.
std::vector<std::string> chain_of(const Verdict& verdict, const Timeline& timeline) {
  const auto wait = std::ranges::find(timeline.links, true, &Link::is_wait);
  if (!verdict.chain.empty() || verdict.waiters.empty() || wait == timeline.links.end() || wait->from.lane != 0)
    return verdict.chain;
  const dump::Waiter& waiter = verdict.waiters.front();
  const Lane& stream = timeline.lanes[wait->to.lane];
  if (!stream.span || stream.span->tone != Tone::blamed) return {};
  return {fmt::format("thread {} {} {}", waiter.thread, waiter.polls ? "polls" : "waits in", waiter.call),
          fmt::format("{} is at {}", stream.title, stream.span->name)};
}

std::vector<std::string> chain_of(const JobVerdict& job) {
  const dump::Sighting* waiting = dump::find_by(job.sightings, &dump::Sighting::role, "waiting");
  if (!job.verdict.chain.empty() || waiting == nullptr || job.verdict.kind != dump::Kind::rank_missing)
    return job.verdict.chain;
  return {waiting->text, job.verdict.culprit};
}

void write_launch_stack(Page& page, const Dump& dump, const dump::Position& position, bool verbose) {
  const dump::Operation* operation = dump::find_operation(dump, position);
  if (operation == nullptr || !operation->stack) return;
  page.gap();
  page.line(fmt::format("where {} was queued", operation_label(dump, *operation)));
  write_stack(page, dump.code, *operation->stack, indent, verbose);
}

// The threads, and where the culprit was queued. Each frame's text stands once.
Literal stacks_of(const Dump& dump, const Verdict& verdict, bool verbose) {
  Page page;
  if (dump.process.pid != 0) write_threads(page, dump, verdict, verbose);
  if (!verdict.operations.empty()) write_launch_stack(page, dump, verdict.operations.front(), verbose);
  Literals cards;
  std::vector<std::string> frames;
  std::map<std::size_t, std::size_t> numbers;
  for (const Block& block : page.blocks()) {
    std::vector<std::size_t> own;
    for (const std::size_t frame :
         block.stack ? std::span(dump.code.stacks[*block.stack]) : std::span<const std::size_t>()) {
      const auto [found, is_new] = numbers.try_emplace(frame, frames.size());
      if (is_new) frames.push_back(frame_text(dump.code, dump.code.frames[frame], true));
      own.push_back(found->second);
    }
    if (!block.rows.empty()) cards.push_back(Literal::object({{"rows", block.rows}, {"frames", own}}));
  }
  return Literal::object({{"cards", cards}, {"frames", frames}});
}

Literal answer_of(const std::string& headline, const Verdict& verdict, const Literals& remarks) {
  return Literal::object({{"headline", headline},
                          {"state", dump::word_for(verdict.state)},
                          {"kind", dump::word_for(verdict.kind)},
                          {"summary", verdict.summary},
                          {"remarks", remarks}});
}

Literal process_of(const Dump& dump, const Verdict& verdict, const HtmlOptions& options) {
  const Detail detail = options.verbose ? Detail::verbose : Detail::full;
  const Timeline timeline = timeline_of(dump, verdict, options.verbose ? verbose_bounds : usual_bounds);
  const Literals remarks = blocks_of([&](Page& page) { write_remarks(page, verdict, dump.gaps); });
  const auto write_surroundings = [&](Page& page) {
    if (dump.process.pid != 0) write_machine(page, dump, options.verbose);
    is_for_vendor(verdict) ? write_vendor_facts(page, dump, verdict) : write_logs(page, dump);
  };
  return Literal::object({{"answer", answer_of(headline(dump, verdict), verdict, remarks)},
                          {"chain", chain_of(verdict, timeline)},
                          {"facts", blocks_of([&](Page& page) { write_facts(page, dump, verdict, detail); })},
                          {"warps", blocks_of([&](Page& page) { write_warps(page, dump, detail); })},
                          {"listings", listings_of(dump, options.read_source)},
                          {"timeline", literal_of(dump.code, timeline)},
                          {"stacks", stacks_of(dump, verdict, options.verbose)},
                          {"machine", blocks_of(write_surroundings)}});
}

// Ranks in a row that share a group and a host: [first, count, group, host]. Those without a dump have neither.
// A process without a rank is [null, 1, group, host, pid].
Literals runs_of(const JobVerdict& job) {
  using Seat = std::pair<std::optional<std::size_t>, std::string_view>;
  std::map<int, Seat> seats;
  Literals unranked;
  for (std::size_t group = 0; group < job.groups.size(); ++group) {
    for (const dump::Attendee& member : job.groups[group].members) {
      if (member.rank) seats.try_emplace(*member.rank, group, member.host);
      if (!member.rank) unranked.emplace_back(Literals{{}, 1, group, member.host, member.pid});
    }
  }
  for (const int rank : job.absent) seats.try_emplace(rank);
  Literals runs;
  for (auto first = seats.begin(), end = first; first != seats.end(); first = end) {
    std::int64_t count = 0;
    while (end != seats.end() && end->first == first->first + count && end->second == first->second) ++end, ++count;
    runs.emplace_back(Literals{first->first, count, first->second.first, first->second.second});
  }
  runs.insert(runs.end(), unranked.begin(), unranked.end());
  return runs;
}

Literals groups_of(const JobVerdict& job, const ExampleReader& read, const HtmlOptions& options) {
  Literals groups;
  for (const dump::Lookalikes& group : job.groups)
    groups.push_back(Literal::object({{"ranks", group.ranks}, {"blamed", group.blamed}}));
  for (const std::size_t number : shown_groups(job, options.verbose ? most_verbose_groups : most_groups)) {
    const dump::Lookalikes& group = job.groups[number];
    const std::optional<Example> example = read(group.example);
    if (!example) continue;
    const Dump& dump = example->dump;
    groups[number] =
        Literal::object({{"ranks", group.ranks},
                         {"blamed", group.blamed},
                         {"title", group_title(group, dump.process)},
                         {"place", dump.threads.empty() ? Literals() : place_of(dump.code, dump.threads.front().stack)},
                         {"process", process_of(dump, example->verdict, options)}});
  }
  return groups;
}

// For an element's content, not for an attribute.
std::string escaped(std::string_view text) {
  std::string markup;
  for (const char c : text) c == '<' ? markup += "&lt;" : c == '&' ? markup += "&amp;" : markup += c;
  return markup;
}

std::string page_of(const std::string& title, const HtmlOptions& options, const Literal& data) {
  return fmt::format("{}{}{}{}{}{}{}", page_pieces[0], escaped(printable(title)), page_pieces[1],
                     escaped(options.report), page_pieces[2], data.text(), page_pieces[3]);
}

}  // namespace

std::string html(const Dump& dump, const Verdict& verdict, const HtmlOptions& options) {
  return page_of(headline(dump, verdict), options, Literal::object({{"process", process_of(dump, verdict, options)}}));
}

std::string job_html(const JobVerdict& job, const ExampleReader& read, const HtmlOptions& options) {
  const Literals remarks = blocks_of([&](Page& page) { write_remarks(page, job, options.verbose); });
  const Literal data = Literal::object({{"answer", answer_of(headline(job), job.verdict, remarks)},
                                        {"chain", chain_of(job)},
                                        {"facts", blocks_of([&](Page& page) { write_sightings(page, job); })},
                                        {"groups", groups_of(job, read, options)},
                                        {"runs", runs_of(job)},
                                        {"machine", blocks_of([&](Page& page) { write_job(page, job.job); })}});
  return page_of(headline(job), options, Literal::object({{"job", data}}));
}

}  // namespace cuhang::render
