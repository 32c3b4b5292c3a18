#include "collect/native/maps.hpp"

#include <elf.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstring>
#include <optional>
#include <string_view>

#include "collect/native/files.hpp"
#include "collect/native/tasks.hpp"

namespace cuhang::collect::native {
namespace {

using Segments = std::vector<Elf64_Phdr>;

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

// 7f1c2a026000-7f1c2a17b000 r-xp 00026000 fe:00 1837     /usr/lib/libc.so.6 (deleted)
Mapping parse_mapping(std::string_view line) {
  constexpr std::string_view deleted_mark = " (deleted)";
  Mapping mapping;
  mapping.begin = parse_number(take_until(line, '-'), 16).value_or(0);
  mapping.end = parse_number(take_until(line, ' '), 16).value_or(0);
  mapping.executable = take_until(line, ' ').find('x') != std::string_view::npos;
  mapping.file_offset = parse_number(take_until(line, ' '), 16).value_or(0);
  take_until(line, ' ');
  mapping.inode = parse_number(take_until(line, ' '), 10).value_or(0);
  mapping.deleted = line.ends_with(deleted_mark);
  if (mapping.deleted) line.remove_suffix(deleted_mark.size());
  mapping.path = trim(line);
  return mapping;
}

std::string hex(std::uint64_t number) {
  std::array<char, 16> digits{};
  return {digits.begin(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr};
}

std::uint64_t page_start(std::uint64_t address) {
  return address - address % static_cast<std::uint64_t>(getpagesize());
}

Segments read_segments(const Memory& memory, std::uint64_t image) {
  const auto header = memory.read<Elf64_Ehdr>(image);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phentsize != sizeof(Elf64_Phdr)) {
    return {};
  }
  Segments segments(header->e_phnum);
  if (!memory.read(image + header->e_phoff, segments.data(), segments.size() * sizeof(Elf64_Phdr))) return {};
  return segments;
}

std::string read_build_id(const Memory& memory, std::uint64_t bias, const Elf64_Phdr& notes) {
  constexpr std::uint64_t max_notes_size = 4096;
  const std::uint64_t alignment = notes.p_align == 8 ? 8 : 4;
  const auto align = [&](std::uint64_t at) { return (at + alignment - 1) / alignment * alignment; };
  std::vector<std::uint8_t> bytes(std::min(notes.p_filesz, max_notes_size));
  if (!memory.read(bias + notes.p_vaddr, bytes.data(), bytes.size())) return {};
  for (std::uint64_t at = 0; at + sizeof(Elf64_Nhdr) < bytes.size();) {
    Elf64_Nhdr note{};
    std::memcpy(&note, &bytes[at], sizeof note);
    const std::uint64_t name = at + sizeof note;
    const std::uint64_t content = align(name + note.n_namesz);
    if (content + note.n_descsz > bytes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
        std::memcmp(&bytes[name], ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
      return to_hex(std::span(bytes).subspan(content, note.n_descsz));
    }
    at = align(content + note.n_descsz);
  }
  return {};
}

bool places_code_at(const Segments& segments, std::uint64_t bias, const Mapping& code) {
  return std::any_of(segments.begin(), segments.end(), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
           bias + segment.p_vaddr - segment.p_offset == code.begin - code.file_offset;
  });
}

// The module whose ELF header is mapped at `head`, provided that `code` is part of it.
std::optional<LoadedModule> read_module(const Memory& memory, const Mapping& head, const Mapping& code) {
  const Segments segments = read_segments(memory, head.begin);
  const auto first = std::find_if(segments.begin(), segments.end(), [](auto& each) { return each.p_type == PT_LOAD; });
  if (first == segments.end()) return std::nullopt;
  LoadedModule module{.path = head.path,
                      .begin = head.begin,
                      .end = code.end,
                      .bias = head.begin - page_start(first->p_vaddr),
                      .deleted = head.deleted,
                      .mapped_file = hex(head.begin) + "-" + hex(head.end)};
  if (!places_code_at(segments, module.bias, code)) return std::nullopt;
  for (const Elf64_Phdr& segment : segments) {
    const std::uint64_t address = module.bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) module.end = std::max(module.end, address + segment.p_memsz);
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) module.code_end = address + segment.p_memsz;
    if (segment.p_type == PT_GNU_EH_FRAME) module.unwind_index = address;
    if (segment.p_type == PT_NOTE && module.build_id.empty()) {
      module.build_id = read_build_id(memory, module.bias, segment);
    }
  }
  return module;
}

// In a small file several segments start in the first page, so the nearest mapping of that page may not be the head.
std::optional<LoadedModule> module_around(const std::vector<Mapping>& mappings, std::size_t code,
                                          const Memory& memory) {
  for (std::size_t i = code + 1; i-- > 0;) {
    const Mapping& head = mappings[i];
    if (head.path.empty()) continue;
    if (head.inode != mappings[code].inode || head.path != mappings[code].path) break;
    if (head.file_offset != 0) continue;
    if (auto module = read_module(memory, head, mappings[code])) return module;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Mapping> read_mappings(pid_t pid) {
  const std::string text = read_guarded(living_task(pid), record::Favour::Kind::maps);
  std::vector<Mapping> mappings;
  for (const std::string_view line : split(text, '\n')) mappings.push_back(parse_mapping(line));
  return mappings;
}

std::vector<LoadedModule> find_modules(const std::vector<Mapping>& mappings, const Memory& memory) {
  std::vector<LoadedModule> modules;
  for (std::size_t i = 0; i < mappings.size(); ++i) {
    const Mapping& mapping = mappings[i];
    const bool within = !modules.empty() && mapping.begin < modules.back().end;
    if (!mapping.executable || (within && mapping.path == modules.back().path)) continue;
    // Segments that are aligned for larger pages leave holes, where the kernel puts other code, such as the vdso.
    if (within && mapping.begin >= modules.back().code_end) modules.back().end = mapping.begin;
    if (mapping.path.empty()) continue;
    if (auto module = module_around(mappings, i, memory)) modules.push_back(std::move(*module));
  }
  return modules;
}

std::vector<LoadedModule> loaded_modules(pid_t pid) { return find_modules(read_mappings(pid), Memory(pid)); }

}  // namespace cuhang::collect::native
