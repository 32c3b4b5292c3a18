#include "collect/gpu/line_table.hpp"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

#include "collect/gpu/bytes.hpp"

namespace cuhang::collect::gpu {
namespace {

constexpr std::uint8_t inlined_call = 0x90;
constexpr std::uint8_t set_function_name = 0x91;
constexpr std::size_t deepest_inlining = 64;

}  // namespace

// Runs the line program of one unit of DWARF 2, 3 or 4.
class LineTable::UnitReader {
 public:
  UnitReader(LineTable& table, Cursor unit) : table_(table), program_(unit), first_file_(table.files_.size()) {}

  void run() {
    const auto version = program_.read<std::uint16_t>();
    if (version < 2 || version > 4) return;
    read_header(Cursor(program_.take(program_.read<std::uint32_t>())), version);
    row_ = {.file = first_file_};
    while (!program_.empty()) step(program_.read<std::uint8_t>());
  }

 private:
  void read_header(Cursor header, unsigned version) {
    instruction_size_ = header.read<std::uint8_t>();
    header.take(version == 4 ? 2 : 1);
    line_base_ = header.read<std::int8_t>();
    line_range_ = header.read<std::uint8_t>();
    opcode_base_ = header.read<std::uint8_t>();
    if (line_range_ == 0 || opcode_base_ == 0) throw Error("a line table is damaged");
    argument_counts_ = header.take(opcode_base_ - 1);
    std::vector<std::string_view> folders(1);
    for (std::string_view folder; !(folder = header.text()).empty();) folders.push_back(folder);
    for (std::string_view name; !(name = header.text()).empty(); header.number(), header.number()) {
      const std::uint64_t folder = header.number();
      table_.files_.push_back({folder < folders.size() ? folders[folder] : "", name});
    }
    if (header.left() == sizeof names_base_) names_base_ = header.read<std::uint32_t>();
  }

  void step(std::uint8_t opcode) {
    if (opcode >= opcode_base_) {
      advance((opcode - opcode_base_) / line_range_);
      row_.line += line_base_ + (opcode - opcode_base_) % line_range_;
      return rows_.push_back(row_);
    }
    switch (opcode) {
      case 0: return extended_step(Cursor(program_.take(program_.number())));
      case DW_LNS_copy: return rows_.push_back(row_);
      case DW_LNS_advance_pc: return advance(program_.number());
      case DW_LNS_const_add_pc: return advance((255 - opcode_base_) / line_range_);
      case DW_LNS_fixed_advance_pc: row_.address += program_.read<std::uint16_t>(); return;
      case DW_LNS_advance_line: row_.line += program_.number(true); return;
      case DW_LNS_set_file: row_.file = first_file_ + program_.number() - 1; return;
      default:
        for (char left = argument_counts_[opcode - 1]; left > 0; --left) program_.number();
    }
  }

  void extended_step(Cursor instruction) {
    const auto opcode = instruction.read<std::uint8_t>();
    if (opcode == DW_LNE_set_address) row_.address = instruction.read<std::uint64_t>();
    if (opcode == inlined_call) row_.caller = instruction.number();
    if (opcode == inlined_call || opcode == set_function_name) row_.function = names_base_ + instruction.number();
    if (opcode != DW_LNE_end_sequence) return;
    rows_.push_back(std::exchange(row_, {.file = first_file_}));
    // A function that the driver has not loaded stays at zero.
    if (rows_.front().address != 0 && std::ranges::is_sorted(rows_, {}, &Row::address))
      table_.sequences_.push_back(rows_);
    rows_.clear();
  }

  void advance(std::uint64_t instructions) { row_.address += instructions * instruction_size_; }

  LineTable& table_;
  Cursor program_;
  std::size_t first_file_;
  std::string_view argument_counts_;
  int instruction_size_ = 0;
  std::int8_t line_base_ = 0;
  int line_range_ = 0;
  int opcode_base_ = 0;
  std::uint32_t names_base_ = 0;
  Row row_;
  std::vector<Row> rows_;
};

LineTable::LineTable(std::string_view lines, std::string_view strings) : strings_(strings) {
  try {
    for (Cursor units(lines); !units.empty();) UnitReader(*this, Cursor(units.take(units.read<std::uint32_t>()))).run();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a function and an offset are still worth showing.
  }
}

native::SourcePosition LineTable::position(const Row& row) const {
  if (row.file >= files_.size()) return {};
  const std::string_view name = row.caller != 0 && row.function < strings_.size() ? strings_.substr(row.function) : "";
  const File& file = files_[row.file];
  return {std::string(name.substr(0, name.find('\0'))),
          (std::filesystem::path(file.folder) / file.name).lexically_normal(), row.line};
}

native::InlineChain LineTable::find(std::uint64_t address) const {
  for (const std::vector<Row>& rows : sequences_) {
    if (address < rows.front().address || address >= rows.back().address) continue;
    std::size_t index = std::ranges::upper_bound(rows, address, {}, &Row::address) - rows.begin() - 1;
    native::InlineChain chain{position(rows[index])};
    while (rows[index].caller != 0 && rows[index].caller <= index && chain.size() < deepest_inlining) {
      index = rows[index].caller - 1;
      chain.push_back(position(rows[index]));
    }
    return chain;
  }
  return native::InlineChain(1);
}

}  // namespace cuhang::collect::gpu
