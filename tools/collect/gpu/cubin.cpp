#include "collect/gpu/cubin.hpp"

#include "collect/gpu/bytes.hpp"
#include "collect/native/demangle.hpp"

namespace cuhang::collect::gpu {
namespace {

// A function that is compiled into its kernel is called $KERNEL$FUNCTION, and a static one gets a namespace of its own.
std::string readable_name(std::string_view symbol) {
  if (symbol.starts_with('$')) symbol.remove_prefix(symbol.rfind('$') + 1);
  std::string name = native::demangle(symbol);
  const std::size_t own = name.find("_INTERNAL_");
  const std::size_t end = name.find("::", own);
  return end == std::string::npos ? name : name.erase(own, end + 2 - own);
}

}  // namespace

Cubin::Cubin(std::unique_ptr<native::ElfFile> file) : files_{std::move(file), nullptr} {
  Elf* elf = files_.binary->handle();
  GElf_Ehdr header{};
  std::size_t names = 0;
  if (gelf_getehdr(elf, &header) == nullptr || elf_getshdrstrndx(elf, &names) != 0)
    throw Error("a module's header cannot be read");
  architecture_ = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
  for (const auto& [handle, section, name] : files_.binary->sections()) {
    if ((section.sh_flags & SHF_EXECINSTR) != 0 && section.sh_addr != 0)
      sections_.push_back({section.sh_addr, section.sh_size, contents(elf, section)});
    if (section.sh_type == SHT_SYMTAB && functions_.empty()) read_functions(section);
    if (name == ".debug_line") lines_ = contents(elf, section);
    if (name == ".debug_str") strings_ = contents(elf, section);
  }
}

void Cubin::read_functions(const GElf_Shdr& table) {
  Elf* elf = files_.binary->handle();
  for (Cursor symbols(contents(elf, table)); !symbols.empty();) {
    const auto symbol = symbols.read<Elf64_Sym>();
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_value == 0) continue;
    if (const char* name = elf_strptr(elf, table.sh_link, symbol.st_name))
      functions_.push_back({symbol.st_value, symbol.st_size, name});
  }
}

const Cubin::Range* Cubin::section_of(std::uint64_t address) const {
  for (const Range& section : sections_) {
    if (address - section.address < section.size) return &section;
  }
  return nullptr;
}

// A kernel's symbol also covers the functions that were compiled into it.
const Cubin::Range& Cubin::function_of(std::uint64_t address) const {
  static constexpr Range nameless{0, UINT64_MAX, ""};
  const Range* smallest = &nameless;
  for (const Range& function : functions_) {
    if (address - function.address < function.size && function.size < smallest->size) smallest = &function;
  }
  return *smallest;
}

const MachineCode& Cubin::code_of(const Range& section) {
  return code_.try_emplace(section.address, section.bytes, architecture_).first->second;
}

// A debug build has its inlined calls in .debug_info, as host code does.
native::InlineChain Cubin::positions(std::uint64_t address) {
  if (!line_table_) {
    line_table_.emplace(lines_, strings_);
    if (files_.binary->has_debug_info()) debug_info_.emplace(files_);
  }
  native::InlineChain chain = line_table_->find(address);
  if (chain.size() > 1 || !debug_info_) return chain;
  native::InlineChain described = debug_info_->search(address);
  if (described.size() == 1) return chain;
  described.front().file = chain.front().file;
  described.front().line = chain.front().line;
  return described;
}

std::vector<dump::Frame> Cubin::frames(std::uint64_t address) {
  const Range& function = function_of(address);
  std::vector<dump::Frame> frames;
  for (native::SourcePosition& position : positions(address)) {
    frames.push_back({.offset = address - function.address,
                      .symbol = readable_name(position.function),
                      .file = std::move(position.file),
                      .line = position.line,
                      .inlined = true});
  }
  frames.back().symbol = readable_name(function.bytes);
  frames.back().inlined = false;
  return frames;
}

std::optional<std::uint64_t> Cubin::barrier_before(std::uint64_t address, Motion motion) {
  const Range& section = *section_of(address);
  const auto offset = code_of(section).barrier_before(address - section.address, motion);
  return offset ? std::optional(section.address + *offset) : offset;
}

bool Cubin::is_meeting_point(std::uint64_t address) {
  const Range& section = *section_of(address);
  return code_of(section).is_meeting_point(address - section.address);
}

dump::Activity Cubin::loop_around(std::uint64_t address) {
  const Range& section = *section_of(address);
  return code_of(section).loop_around(address - section.address);
}

}  // namespace cuhang::collect::gpu
