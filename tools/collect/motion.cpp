#include "collect/motion.hpp"

#include <algorithm>
#include <set>

#include "dump/owners.hpp"

namespace cuhang::collect {
namespace {

using dump::Frame;
using dump::Motion;
using dump::Owner;

constexpr double idle_share = 0.25;
constexpr std::uint64_t tight_lines = 2;
constexpr std::uint64_t tight_bytes = 64;
constexpr std::size_t most_library_functions = 2;

// A stack, cut at the innermost frame of the user's; failing that, of a library's.
struct Spot {
  const Frame* frame = nullptr;
  std::vector<const Frame*> callers;  // The user's only.
  std::vector<const Frame*> callees;  // Those of libraries only, and none if they lead into CUDA.
};

Spot spot_of(const dump::Stack& stack, const dump::Code& code) {
  const std::vector<Owner> owners = dump::owners(code, stack);
  auto own = std::ranges::find(owners, Owner::user);
  if (own == owners.end()) own = std::ranges::find(owners, Owner::framework);
  const std::size_t cut = own == owners.end() ? stack.size() - 1 : own - owners.begin();
  const bool in_cuda = std::find(owners.begin(), own, Owner::cuda) != own;
  Spot spot{&code.frames[stack[cut]]};
  for (std::size_t i = 0; i < stack.size(); ++i) {
    if (i < cut && owners[i] == Owner::framework && !in_cuda) spot.callees.push_back(&code.frames[stack[i]]);
    if (i > cut && owners[i] == Owner::user) spot.callers.push_back(&code.frames[stack[i]]);
  }
  return spot;
}

bool is_near(const Spot& one, const Spot& other) {
  const Frame& a = *one.frame;
  const Frame& b = *other.frame;
  const auto apart = [](std::uint64_t x, std::uint64_t y) { return std::max(x, y) - std::min(x, y); };
  if (one.callers != other.callers || a.module != b.module || a.symbol != b.symbol || a.file != b.file) return false;
  return a.line != 0 ? apart(a.line, b.line) <= tight_lines : apart(a.offset, b.offset) <= tight_bytes;
}

// An import, a compilation or a matrix product also stays on one line of the user's for a long time.
bool library_is_working(const std::vector<Spot>& spots) {
  std::set<std::string> functions;
  for (const Spot& spot : spots) {
    for (const Frame* callee : spot.callees) {
      if (callee->language == dump::Language::native) return true;
      functions.insert(callee->symbol);
    }
  }
  return functions.size() > most_library_functions;
}

Motion motion_of_busy(const std::vector<Spot>& spots) {
  const auto near_all = [&](const Spot& one) {
    return std::ranges::all_of(spots, [&](const Spot& other) { return is_near(one, other); });
  };
  return std::ranges::all_of(spots, near_all) && !library_is_working(spots) ? Motion::spinning : Motion::moving;
}

// A read or a lock has no timeout, so a thread that wakes from one was given what it asked for.
bool can_time_out(const dump::Thread& thread) {
  return thread.file.empty() && (!thread.lock || thread.lock->kind == "futex");
}

Motion motion_of_sleeper(const dump::Thread& thread, const std::vector<Spot>& spots) {
  const auto like_first = [&](const Spot& spot) {
    return spot.frame == spots.front().frame && spot.callers == spots.front().callers &&
           spot.callees == spots.front().callees;
  };
  return can_time_out(thread) && std::ranges::all_of(spots, like_first) ? Motion::polling : Motion::moving;
}

}  // namespace

Motion judge_motion(const dump::Thread& thread, const Track& track, const std::vector<dump::Stack>& stacks,
                    const dump::Code& code) {
  if (track.wakes == 0) return thread.state == "running" ? Motion::unknown : Motion::blocked;
  std::vector<Spot> asleep;
  std::vector<Spot> awake;
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    if (!stacks[i].empty()) (track.looks[i].asleep ? asleep : awake).push_back(spot_of(stacks[i], code));
  }
  if (track.wakes < 2 || asleep.size() + awake.size() < 2) return Motion::unknown;
  if (asleep.size() > awake.size() && track.busy_share < idle_share) return motion_of_sleeper(thread, asleep);
  return asleep.empty() ? motion_of_busy(awake) : Motion::moving;
}

}  // namespace cuhang::collect
