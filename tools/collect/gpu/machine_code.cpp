#include "collect/gpu/machine_code.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "collect/gpu/bytes.hpp"

namespace cuhang::collect::gpu {
namespace {

constexpr std::size_t longest_loop = 4096;
constexpr std::size_t longest_poll = 128;
constexpr std::size_t furthest_barrier = 64;

// The low nine bits of an instruction. All below `bar` only compute.
enum Opcode : std::uint16_t {
  bar = 0x11d,
  bsync = 0x141,
  bra = 0x147,
  warpsync = 0x148,
  brx = 0x149,
  exit = 0x14d,
  ret = 0x150,
  ld = 0x180,
  ldg = 0x181,
  ldc = 0x182,
  st = 0x185,
  stg = 0x186,
  atom = 0x18a,
  atoms_cas = 0x18d,
  red = 0x18e,
  syncs = 0x1a7,
  atomg_cas = 0x1a9,
};

constexpr std::uint64_t bits(std::uint64_t word, unsigned first, unsigned count) {
  return word >> first & ((std::uint64_t{1} << count) - 1);
}

// Neither of its two predicates nor a test of divergence can make it fall through.
bool is_unconditional(std::uint64_t low, std::uint64_t high) {
  constexpr std::uint64_t always = 7;
  constexpr std::uint64_t plain_form = 4;
  return bits(low, 9, 3) == plain_form && bits(low, 12, 4) == always && bits(high, 23, 4) == always &&
         bits(low, 32, 2) == 0;
}

// In instructions, from the one after the branch.
std::int64_t distance_of(std::uint64_t low, std::uint64_t high, unsigned architecture) {
  const std::int64_t words = static_cast<std::int64_t>((high << 30 | low >> 34) << 16) >> 16;
  return (architecture < 90 ? words : words * 256 + static_cast<std::int64_t>(bits(low, 16, 8))) / 4;
}

// Volatile or atomic, as against one that a cache may answer for ever.
bool is_strong_load(std::uint64_t high, unsigned architecture) {
  const std::uint64_t order = bits(high, 13, 4);
  return architecture < 80 ? order >= 8 : order == 5 || order == 7 || order == 10;
}

}  // namespace

MachineCode::Effect MachineCode::effect_of(std::uint64_t low, std::uint64_t high, unsigned architecture) {
  constexpr std::uint64_t only_arrives = 1;
  const std::uint64_t opcode = bits(low, 0, 9);
  if (opcode < bar || opcode == ldc) return Effect::none;
  if (opcode == bar && bits(high, 13, 2) != only_arrives) return Effect::barrier;
  if (opcode == bsync || opcode == warpsync) return Effect::meeting;
  if (opcode == st || opcode == stg || opcode == red) return Effect::store;
  const bool is_atomic = (opcode >= atom && opcode <= atoms_cas) || (opcode >= syncs && opcode <= atomg_cas);
  const bool is_load = opcode == ld || opcode == ldg;
  return is_atomic || (is_load && is_strong_load(high, architecture)) ? Effect::fresh_read : Effect::other;
}

MachineCode::MachineCode(std::string_view code, unsigned architecture) {
  if (architecture < 70 || architecture >= 130) return;
  instructions_.resize(code.size() / instruction_size);
  Cursor cursor(code);
  for (std::size_t index = 0; index < instructions_.size(); ++index) {
    const auto [low, high] = cursor.read<std::array<std::uint64_t, 2>>();
    const std::uint64_t opcode = bits(low, 0, 9);
    Instruction& instruction = instructions_[index];
    instruction.effect = effect_of(low, high, architecture);
    if (opcode == bra || opcode == brx || opcode == exit || opcode == ret)
      instruction.goes_on = !is_unconditional(low, high);
    const std::size_t target = index + 1 + distance_of(low, high, architecture);
    if (opcode != bra || target >= instructions_.size()) continue;
    instruction.target = target;
    instructions_[target].is_target = true;
  }
}

std::optional<std::uint64_t> MachineCode::barrier_before(std::uint64_t offset) const {
  const std::size_t start = offset / instruction_size;
  if (start >= instructions_.size()) return std::nullopt;
  // At a branch's target, the warp may have come another way.
  for (std::size_t index = start; index > 0 && start - index < furthest_barrier && !instructions_[index].is_target;) {
    const Effect effect = instructions_[--index].effect;
    if (effect == Effect::barrier) return index * instruction_size;
    if (effect != Effect::none) break;
  }
  return std::nullopt;
}

bool MachineCode::is_meeting_point(std::uint64_t offset) const {
  const std::size_t index = offset / instruction_size;
  return index < instructions_.size() && instructions_[index].effect == Effect::meeting;
}

std::optional<std::pair<std::size_t, std::size_t>> MachineCode::shortest_cycle(std::size_t start) const {
  std::unordered_map<std::size_t, std::size_t> came_from;
  std::vector<std::size_t> queue{start};
  for (std::size_t head = 0; head < std::min(queue.size(), longest_loop) && !came_from.contains(start); ++head) {
    const std::size_t index = queue[head];
    const auto reach = [&](std::size_t next) {
      if (next < instructions_.size() && came_from.emplace(next, index).second) queue.push_back(next);
    };
    if (instructions_[index].goes_on) reach(index + 1);
    if (const auto target = instructions_[index].target) reach(*target);
  }
  if (!came_from.contains(start)) return std::nullopt;
  std::pair range(start, start);
  for (std::size_t index = came_from[start]; index != start; index = came_from[index])
    range = {std::min(range.first, index), std::max(range.second, index)};
  return range;
}

dump::Activity MachineCode::loop_around(std::uint64_t offset) const {
  const std::size_t start = offset / instruction_size;
  const auto cycle = start < instructions_.size() ? shortest_cycle(start) : std::nullopt;
  if (!cycle) return dump::Activity::unknown;
  const auto body = std::span(instructions_).subspan(cycle->first, cycle->second - cycle->first + 1);
  const auto has = [&](Effect effect) { return std::ranges::find(body, effect, &Instruction::effect) != body.end(); };
  const bool polls = body.size() <= longest_poll && has(Effect::fresh_read) && !has(Effect::store);
  return polls ? dump::Activity::poll : dump::Activity::loop;
}

}  // namespace cuhang::collect::gpu
