#include "collect/native/debug_info.hpp"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <map>

namespace cuhang::collect::native {
namespace {

using Offsets = std::span<const std::uint64_t>;

// For an index into the offsets: the function that holds it, then the calls inlined there, outermost first.
using Scopes = std::map<std::size_t, std::vector<Dwarf_Die>>;

// The indices of the offsets that lie in an entry's code.
std::vector<std::size_t> covered_by(Dwarf_Die& entry, Offsets offsets) {
  std::vector<std::size_t> indices;
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &begin, &end)) > 0;) {
    if (begin <= 1) continue;  // The linker moves discarded functions here, where they overlap real code.
    for (auto at = std::lower_bound(offsets.begin(), offsets.end(), begin); at != offsets.end() && *at < end; ++at) {
      indices.push_back(at - offsets.begin());
    }
  }
  return indices;
}

// Returns whether code of interest may lie below the entry. A function that holds none of the offsets can still
// define a lambda or local class that does.
bool visit(Dwarf_Die& entry, Offsets offsets, Scopes& scopes) {
  switch (dwarf_tag(&entry)) {
    case DW_TAG_subprogram:
      for (const std::size_t index : covered_by(entry, offsets)) scopes[index] = {entry};
      return true;
    case DW_TAG_inlined_subroutine: {
      const auto indices = covered_by(entry, offsets);
      for (const std::size_t index : indices) scopes[index].push_back(entry);
      return !indices.empty();
    }
    case DW_TAG_lexical_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type: return true;
    default: return false;
  }
}

// dwarf_getscopes would walk the unit again for every address.
Scopes find_scopes(Dwarf_Die& unit, Offsets offsets) {
  Scopes scopes;
  std::vector<Dwarf_Die> pending;
  Dwarf_Die next{};
  if (dwarf_child(&unit, &next) == 0) pending.push_back(next);
  while (!pending.empty()) {
    Dwarf_Die entry = pending.back();
    pending.pop_back();
    if (dwarf_siblingof(&entry, &next) == 0) pending.push_back(next);
    if (visit(entry, offsets, scopes) && dwarf_child(&entry, &next) == 0) pending.push_back(next);
  }
  return scopes;
}

std::string text_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text == nullptr ? "" : text;
}

std::string function_name(Dwarf_Die& scope) {
  for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (std::string name = text_attribute(scope, attribute); !name.empty()) return name;
  }
  return {};
}

SourcePosition position(Dwarf_Die& unit, const char* file, std::uint64_t line) {
  if (file == nullptr) return {};
  const std::filesystem::path folder = text_attribute(unit, DW_AT_comp_dir);
  // libdw has already put a relative folder in front of the files that lie in it.
  const std::filesystem::path path = folder.is_absolute() ? folder / file : file;
  return {.file = path.lexically_normal().string(), .line = static_cast<std::uint32_t>(line)};
}

SourcePosition position_of_instruction(Dwarf_Die& unit, std::uint64_t offset) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, offset);
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return {};
  return position(unit, dwarf_linesrc(row, nullptr, nullptr), line);
}

SourcePosition position_of_call(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Attribute attribute{};
  Dwarf_Word file = 0;
  Dwarf_Word line = 0;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr(&inlined, DW_AT_call_file, &attribute), &file) != 0 ||
      dwarf_formudata(dwarf_attr(&inlined, DW_AT_call_line, &attribute), &line) != 0 ||
      dwarf_getsrcfiles(&unit, &files, nullptr) != 0) {
    return {};
  }
  return position(unit, dwarf_filesrc(files, file, nullptr, nullptr), line);
}

InlineChain make_chain(Dwarf_Die& unit, std::uint64_t offset, std::vector<Dwarf_Die>& scopes) {
  InlineChain chain{position_of_instruction(unit, offset)};
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    chain.back().function = function_name(*scope);
    if (dwarf_tag(&*scope) == DW_TAG_inlined_subroutine) chain.push_back(position_of_call(unit, *scope));
  }
  return chain;
}

// With -gsplit-dwarf the unit keeps only its lines; the functions are in a file of their own.
Dwarf_Die functions_of(Dwarf_Die& unit) {
  std::uint8_t type = 0;
  Dwarf_Die split{};
  dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
  return type == DW_UT_skeleton && split.cu != nullptr ? split : unit;
}

}  // namespace

DebugInfo::DebugInfo(const ModuleFiles& files) {
  const ElfFile* file = files.debug ? files.debug.get() : files.binary.get();
  if (file != nullptr) dwarf_.reset(dwarf_begin_elf(file->handle(), DWARF_C_READ, nullptr));
}

// Goes by each unit's own ranges, since clang writes no .debug_aranges.
std::vector<InlineChain> DebugInfo::find(Offsets offsets) const {
  std::vector<InlineChain> chains(offsets.size(), InlineChain(1));
  Dwarf_CU* cursor = nullptr;
  Dwarf_Die unit{};
  while (dwarf_get_units(dwarf_.get(), cursor, &cursor, nullptr, nullptr, &unit, nullptr) == 0) {
    auto indices = covered_by(unit, offsets);
    // Every unit that uses a template may claim the one copy that the linker kept.
    std::erase_if(indices, [&](std::size_t index) { return chains[index].front().line != 0; });
    if (indices.empty()) continue;
    Dwarf_Die functions = functions_of(unit);
    Scopes scopes = find_scopes(functions, offsets);
    for (const std::size_t index : indices) chains[index] = make_chain(unit, offsets[index], scopes[index]);
  }
  return chains;
}

InlineChain DebugInfo::search(std::uint64_t offset) const {
  Dwarf_CU* cursor = nullptr;
  Dwarf_Die unit{};
  while (dwarf_get_units(dwarf_.get(), cursor, &cursor, nullptr, nullptr, &unit, nullptr) == 0) {
    if (Scopes scopes = find_scopes(unit, {&offset, 1}); !scopes.empty()) return make_chain(unit, offset, scopes[0]);
  }
  return InlineChain(1);
}

}  // namespace cuhang::collect::native
