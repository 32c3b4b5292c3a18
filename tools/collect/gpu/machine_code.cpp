#include "collect/gpu/machine_code.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "collect/gpu/bytes.hpp"

namespace cuhang::collect::gpu {
namespace {

constexpr std::size_t longest_loop = 4096;
constexpr std::size_t longest_poll = 128;
constexpr std::size_t furthest_barrier = 64;

// The low nine bits of an instruction. All below `bar` only compute.
enum Opcode : std::uint16_t {
  mov = 0x002,
  cs2r = 0x005,
  sel = 0x007,
  iadd3 = 0x010,
  lea = 0x011,
  lop3 = 0x012,
  iabs = 0x013,
  shf = 0x019,
  imad = 0x024,
  imad_wide = 0x025,
  imad_hi = 0x027,
  iadd = 0x035,
  viadd = 0x036,
  s2r = 0x119,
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
  ldl = 0x183,
  lds = 0x184,
  st = 0x185,
  stg = 0x186,
  atom = 0x18a,
  atoms = 0x18c,
  atoms_cas = 0x18d,
  red = 0x18e,
  syncs = 0x1a7,
  atomg = 0x1a8,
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

// The compiler makes an atomic that shared memory lacks, such as the sum of floats, from a loop with this one.
bool is_retried_update(std::uint64_t low, std::uint64_t high) {
  return bits(low, 0, 9) == atoms_cas && bits(high, 23, 2) == 3;
}

// Follows the integer arithmetic that addresses are made with. A register gets a name for its value, and the same
// instruction on the same values gives the same name. So an address that a loop only makes anew, as Triton's do, is
// told from one that it advances.
class Registers {
 public:
  Registers() { std::iota(names_.begin(), names_.end(), 0); }

  [[nodiscard]] std::uint64_t address_in(std::uint64_t low) const { return names_[bits(low, 24, 8)]; }

  void run(std::uint64_t low, std::uint64_t high) {
    const std::uint64_t target = bits(low, 16, 8);
    if (target != zero) names_[target] = result_of(low, high).value_or(names_[target]);
  }

 private:
  static constexpr std::uint64_t zero = 255;

  [[nodiscard]] std::optional<std::uint64_t> result_of(std::uint64_t low, std::uint64_t high) const {
    constexpr std::uint64_t all_registers = 1;
    const bool has_second = bits(low, 9, 3) == all_registers;
    const std::uint64_t first = address_in(low);
    const std::uint64_t second = has_second ? names_[bits(low, 32, 8)] : zero;
    const std::uint64_t third = names_[bits(high, 0, 8)];
    const auto made_from = [&](std::initializer_list<std::uint64_t> sources) {
      return std::accumulate(sources.begin(), sources.end(), low, [](std::uint64_t name, std::uint64_t source) {
        return name * 0x9e3779b97f4a7c15 + source;
      });
    };
    const auto is = [&](auto... opcodes) { return ((bits(low, 0, 9) == opcodes) || ...); };
    if (is(mov, iabs)) return second;
    if (is(imad) && first == zero) return third;  // Another way to move.
    if (is(cs2r, s2r, ldc, ldl)) return low;
    if (is(ld, ldg, lds, atom, atoms_cas, atomg, atomg_cas)) return made_from({first});
    if (is(sel, iadd, viadd)) return made_from({first, second});
    if (is(iadd3, lea, lop3, shf, imad, imad_wide, imad_hi)) return made_from({first, second, third});
    return std::nullopt;
  }

  std::array<std::uint64_t, zero + 1> names_{};
};

}  // namespace

MachineCode::Effect MachineCode::effect_of(std::uint64_t low, std::uint64_t high, unsigned architecture) {
  constexpr std::uint64_t only_arrives = 1;
  const std::uint64_t opcode = bits(low, 0, 9);
  if (opcode < bar || opcode == ldc) return Effect::none;
  if (opcode == bar && bits(high, 13, 2) != only_arrives) return Effect::barrier;
  if (opcode == bsync || opcode == warpsync) return Effect::meeting;
  if (opcode == st || opcode == stg || opcode == red || opcode == atoms || is_retried_update(low, high))
    return Effect::store;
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
    instruction.low = low;
    instruction.high = high;
    instruction.effect = effect_of(low, high, architecture);
    if (opcode == bra || opcode == brx || opcode == exit || opcode == ret)
      instruction.goes_on = !is_unconditional(low, high);
    const std::size_t target = index + 1 + distance_of(low, high, architecture);
    if (opcode != bra || target >= instructions_.size()) continue;
    instruction.target = target;
    instructions_[target].is_target = true;
    if (target <= index) instructions_[target].begins_loop = true;
  }
}

std::optional<std::uint64_t> MachineCode::barrier_before(std::uint64_t offset, Motion motion) const {
  const std::size_t start = offset / instruction_size;
  if (start >= instructions_.size()) return std::nullopt;
  // At a branch's target, the warp may have come another way. It would not stay there, except in a tight loop.
  const auto came_straight_to = [&](const Instruction& instruction) {
    if (!instruction.begins_loop) return !instruction.is_target || motion != Motion::moved;
    return motion == Motion::still && !instructions_[start].target && loop_around(offset) != dump::Activity::poll;
  };
  for (std::size_t index = start;
       index > 0 && start - index < furthest_barrier && came_straight_to(instructions_[index]);) {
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

bool MachineCode::rereads(std::span<const Instruction> body) {
  // In the first rounds, values from before the loop are still being replaced.
  constexpr int rounds = 4;
  Registers registers;
  std::vector<std::uint64_t> addresses(body.size());
  for (int round = 1; round <= rounds; ++round) {
    for (std::size_t index = 0; index < body.size(); ++index) {
      const std::uint64_t address = registers.address_in(body[index].low);
      const bool is_same = std::exchange(addresses[index], address) == address;
      if (round == rounds && is_same && body[index].effect == Effect::fresh_read) return true;
      registers.run(body[index].low, body[index].high);
    }
  }
  return false;
}

dump::Activity MachineCode::loop_around(std::uint64_t offset) const {
  const std::size_t start = offset / instruction_size;
  const auto cycle = start < instructions_.size() ? shortest_cycle(start) : std::nullopt;
  if (!cycle) return dump::Activity::unknown;
  const auto body = std::span(instructions_).subspan(cycle->first, cycle->second - cycle->first + 1);
  const bool stores = std::ranges::find(body, Effect::store, &Instruction::effect) != body.end();
  const bool polls = body.size() <= longest_poll && !stores && rereads(body);
  return polls ? dump::Activity::poll : dump::Activity::loop;
}

}  // namespace cuhang::collect::gpu
