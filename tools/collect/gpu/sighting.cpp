#include "collect/gpu/sighting.hpp"

#include <algorithm>
#include <set>

#include "collect/native/code_table.hpp"
#include "collect/native/source_lines.hpp"

namespace cuhang::collect::gpu {
namespace {

using dump::Activity;
using Extent = std::array<std::uint32_t, 3>;
using Warp = std::pair<std::uint64_t, std::uint64_t>;

constexpr std::size_t most_groups = 256;
constexpr std::size_t most_addresses = 20'000;

Warp warp_of(const Lanes& lanes) { return {lanes.block, lanes.thread / warp_size}; }

Extent index_at(std::uint64_t count, const Extent& extent) {
  Extent index{};
  for (std::size_t axis = 0; axis < index.size() && extent[axis] != 0; count /= extent[axis++])
    index[axis] = count % extent[axis];
  return index;
}

// For each warp, the instruction of each run of its threads.
using Positions = std::map<Warp, std::map<std::uint64_t, std::uint64_t>>;

Positions positions_of(const std::vector<Lanes>& look) {
  Positions positions;
  for (const Lanes& lanes : look) positions[warp_of(lanes)][lanes.thread] = lanes.address;
  return positions;
}

bool was_elsewhere(const Lanes& lanes, const Positions& look) {
  const auto warp = look.find(warp_of(lanes));
  if (warp == look.end()) return true;
  const auto after = warp->second.upper_bound(lanes.thread);
  return after == warp->second.begin() || std::prev(after)->second != lanes.address;
}

// The instructions of the last look that some threads have only just come to.
std::set<std::uint64_t> arrivals(const std::vector<Lanes>& last_look, const std::vector<Positions>& looks) {
  std::set<std::uint64_t> addresses;
  for (const Lanes& lanes : last_look) {
    if (std::ranges::any_of(looks, [&](const Positions& look) { return was_elsewhere(lanes, look); }))
      addresses.insert(lanes.address);
  }
  return addresses;
}

std::set<std::uint64_t> blocks_of(const std::vector<Lanes>& look) {
  std::set<std::uint64_t> blocks;
  for (const Lanes& lanes : look) {
    if (lanes.count != 0) blocks.insert(lanes.block);
  }
  return blocks;
}

void count_blocks(dump::RunningKernel& kernel, const std::vector<std::vector<Lanes>>& looks) {
  const std::set<std::uint64_t> blocks = blocks_of(looks.back());
  kernel.looks = looks.size();
  kernel.resident_blocks = blocks.size();
  kernel.first_blocks = !blocks.empty() && *blocks.rbegin() == blocks.size() - 1;
  kernel.blocks_changed = blocks_of(looks.front()) != blocks;
}

// The instructions of one line are one place.
std::string identity(const std::vector<dump::Frame>& frames, Activity activity) {
  std::string text(1, static_cast<char>(activity));
  for (const dump::Frame& frame : frames)
    text +=
        frame.symbol + '\0' + frame.file + '\0' + std::to_string(frame.line != 0 ? frame.line : frame.offset) + '\0';
  return text;
}

std::size_t intern(const std::vector<dump::Frame>& frames, native::CodeTable& table) {
  dump::Stack stack;
  for (const dump::Frame& frame : frames) stack.push_back(table.frame(frame));
  return table.stack(stack);
}

}  // namespace

std::uint64_t count_through(const Extent& index, const Extent& extent) {
  return index[0] + std::uint64_t{extent[0]} * (index[1] + std::uint64_t{extent[1]} * index[2]);
}

Cubin* Places::module_of(std::uint64_t address) {
  for (Cubin& module : modules_) {
    if (module.holds(address)) return &module;
  }
  while (auto file = supplier_(address)) {
    if (modules_.emplace_back(std::move(file)).holds(address)) return &modules_.back();
  }
  return nullptr;
}

std::vector<dump::Frame> Places::frames(std::uint64_t address) {
  if (Cubin* module = module_of(address)) return module->frames(address);
  const auto known = fallbacks_.find(address);
  return known != fallbacks_.end() ? known->second : std::vector<dump::Frame>{{.offset = address}};
}

Places::Place Places::locate(const Lanes& lanes, bool has_diverged, Motion motion) {
  Place place{frames(lanes.address), {.activity = lanes.faulted ? Activity::fault : Activity::unknown}};
  Cubin* module = lanes.faulted ? nullptr : module_of(lanes.address);
  // Threads that wait for the rest of their warp are not going round a loop, even if they are inside one.
  const bool waits = module != nullptr && has_diverged && module->is_meeting_point(lanes.address);
  const auto look_for_loop = [&](std::uint64_t address) {
    Cubin* owner = place.group.activity == Activity::unknown && !waits ? module_of(address) : nullptr;
    if (owner != nullptr) place.group.activity = owner->loop_around(address);
  };
  if (const auto barrier = module != nullptr ? module->barrier_before(lanes.address, motion) : std::nullopt) {
    place.group = {.activity = Activity::barrier, .next_line = place.frames.front().line};
    place.frames = frames(*barrier);
  }
  look_for_loop(lanes.address);
  for (const std::uint64_t return_address : lanes.callers) {
    const std::uint64_t call = return_address - instruction_size;
    std::ranges::move(frames(call), std::back_inserter(place.frames));
    look_for_loop(call);
  }
  return place;
}

void Places::summarise(dump::RunningKernel& kernel, std::vector<std::vector<Lanes>> looks, dump::Code& code) {
  struct Tally {
    Place place;
    std::optional<Warp> last_warp;
  };
  std::map<std::string, Tally> tallies;
  std::map<std::tuple<std::uint64_t, std::vector<std::uint64_t>, bool, bool>, Tally*> known;
  std::vector<Positions> positions;
  std::ranges::transform(looks, std::back_inserter(positions), positions_of);
  count_blocks(kernel, looks);
  const std::set<std::uint64_t> busy = arrivals(looks.back(), positions);
  const Motion otherwise = looks.size() > 1 ? Motion::still : Motion::unknown;
  std::ranges::sort(looks.back(), {}, [](const Lanes& lanes) { return std::pair(lanes.block, lanes.thread); });
  for (const Lanes& lanes : looks.back()) {
    const bool has_diverged = positions.back().at(warp_of(lanes)).size() > 1;
    Tally*& tally = known[{lanes.address, lanes.callers, lanes.faulted, has_diverged}];
    if (tally == nullptr && known.size() > most_addresses && !lanes.faulted) continue;
    if (tally == nullptr) {
      Place place = locate(lanes, has_diverged, busy.contains(lanes.address) ? Motion::moved : otherwise);
      place.group.block = index_at(lanes.block, kernel.launch.grid);
      place.group.thread = index_at(lanes.thread, kernel.launch.block);
      tally = &tallies.try_emplace(identity(place.frames, place.group.activity), Tally{place, {}}).first->second;
    }
    dump::WarpGroup& group = tally->place.group;
    if (lanes.count != 0 && std::exchange(tally->last_warp, warp_of(lanes)) != warp_of(lanes)) ++group.warps;
    group.threads += lanes.count;
    for (const Positions& look : positions) group.moved = group.moved || was_elsewhere(lanes, look);
  }
  std::vector<Place> places;
  places.reserve(tallies.size());
  for (auto& [name, tally] : tallies) places.push_back(std::move(tally.place));
  std::ranges::stable_sort(places, std::greater(), [](const Place& place) {
    return std::tuple(place.group.activity == Activity::fault, place.group.warps, place.group.threads);
  });
  native::CodeTable table(code);
  for (const Place& place : std::span(places).first(std::min(places.size(), most_groups)))
    kernel.groups.emplace_back(place.group).stack = intern(place.frames, table);
  kernel.unlisted_groups = places.size() - kernel.groups.size();
}

void add_sighting(dump::Dump& dump, const dump::Dump& sighting, pid_t pid) {
  native::CodeTable table(dump.code);
  native::SourceLines sources(pid);
  dump.inside = sighting.inside;
  if (!dump.inside) return;
  for (dump::RunningKernel& kernel : dump.inside->kernels) {
    for (dump::WarpGroup& group : kernel.groups) {
      std::vector<dump::Frame> frames;
      for (const std::size_t index : group.stack ? sighting.code.stacks[*group.stack] : dump::Stack{}) {
        dump::Frame& frame = frames.emplace_back(sighting.code.frames[index]);
        frame.source = sources.line(frame.file, frame.line);
      }
      group.stack = intern(frames, table);
    }
  }
}

}  // namespace cuhang::collect::gpu
