#include "collect/fat_binary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "collect/values.hpp"

namespace cuhang::collect {
namespace {

struct FatHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t size;
  std::uint64_t entries_size;
};

struct FatEntry {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t size;
  std::uint64_t code_size;
  std::uint64_t other;
  std::uint16_t code_minor;
  std::uint16_t code_major;
  std::uint32_t architecture;
  std::uint64_t name;
  std::uint64_t flags;
};

std::string_view section_named(const native::ElfFile& file, std::string_view name) {
  for (const native::ElfFile::Section& section : file.sections()) {
    const Elf_Data* data = section.name == name ? elf_rawdata(section.handle, nullptr) : nullptr;
    if (data != nullptr && data->d_buf != nullptr) return {static_cast<const char*>(data->d_buf), data->d_size};
  }
  return {};
}

// Compressed code cannot be told from the outside.
bool has_no_function(std::string_view code) {
  return code.starts_with(ELFMAG) && code.find(".text.") == std::string_view::npos;
}

// The older layout has the release as its ELF version, 118 for CUDA 11.8. The newer has a note that names the tool.
unsigned toolkit_of_machine_code(std::string_view code) {
  constexpr unsigned char older_layout = 0x33;
  constexpr std::string_view tool = "Cuda compilation tools, release ";
  if (!code.starts_with(ELFMAG) || code.size() < sizeof(Elf64_Ehdr)) return 0;
  const auto header = value_from<Elf64_Ehdr>(code);
  if (header.e_ident[EI_OSABI] == older_layout) return header.e_version / 10;
  const std::size_t at = code.find(tool);
  const std::string_view release = at == std::string_view::npos ? "" : code.substr(at + tool.size());
  return native::parse_number(release.substr(0, release.find('.')), 10).value_or(0);
}

FatBinary read_entries(std::string_view entries) {
  constexpr std::uint16_t ptx = 1;
  constexpr std::uint16_t machine_code = 2;
  constexpr std::uint64_t for_one_gpu = 1U << 20;
  constexpr std::uint64_t for_one_family = 1U << 21;
  FatBinary binary;
  while (entries.size() >= sizeof(FatEntry)) {
    const auto entry = value_from<FatEntry>(entries);
    entries = after(entries, std::max<std::uint64_t>(entry.size, sizeof entry));
    const std::string_view code = entries.substr(0, entry.code_size);
    entries = after(entries, entry.code_size);
    if (entry.kind != ptx && entry.kind != machine_code) continue;
    const char* suffix = (entry.flags & for_one_gpu) != 0 ? "a" : (entry.flags & for_one_family) != 0 ? "f" : "";
    const bool is_ptx = entry.kind == ptx;
    const unsigned toolkit =
        is_ptx ? entry.code_major + 4U : toolkit_of_machine_code(code);  // PTX 9 came with CUDA 13.
    binary.push_back({is_ptx, entry.architecture, suffix, entry.code_major, entry.code_minor, toolkit,
                      !is_ptx && has_no_function(code)});
  }
  return binary;
}

std::vector<FatBinary> read_section(std::string_view section) {
  constexpr std::uint32_t magic = 0xba55ed50;
  std::vector<FatBinary> binaries;
  while (section.size() >= sizeof(FatHeader)) {
    const auto header = value_from<FatHeader>(section);
    const bool valid = header.magic == magic && header.size >= sizeof header;
    section = after(section, valid ? header.size : 8);  // Zeros pad one fat binary out to the next.
    if (!valid) continue;
    binaries.push_back(read_entries(section.substr(0, header.entries_size)));
    section = after(section, header.entries_size);
  }
  return binaries;
}

bool is_without_functions(const FatBinary& binary) {
  const auto is_idle = [](const GpuCode& code) { return code.is_ptx || code.is_empty; };
  return binary.empty() || (std::ranges::any_of(binary, &GpuCode::is_empty) && std::ranges::all_of(binary, is_idle));
}

}  // namespace

std::string GpuCode::name() const { return fmt::format("{}_{}{}", is_ptx ? "compute" : "sm", architecture, suffix); }

std::vector<FatBinary> fat_binaries_in(std::string_view section) {
  std::vector<FatBinary> binaries = read_section(section);
  std::erase_if(binaries, is_without_functions);
  return binaries;
}

unsigned toolkit_of(const native::ElfFile& file) {
  unsigned newest = 0;
  for (const FatBinary& binary : read_section(section_named(file, ".nv_fatbin"))) {
    for (const GpuCode& code : binary) newest = std::max(newest, code.toolkit);
  }
  return newest;
}

std::vector<FatBinary> fat_binaries_in(const native::ElfFile& file) {
  return fat_binaries_in(section_named(file, ".nv_fatbin"));
}

std::vector<std::string> architectures_of(const std::vector<FatBinary>& binaries) {
  std::map<std::tuple<bool, unsigned, std::string>, const GpuCode*> distinct;
  for (const FatBinary& binary : binaries) {
    for (const GpuCode& code : binary) distinct[{code.is_ptx, code.architecture, code.suffix}] = &code;
  }
  std::vector<std::string> names;
  names.reserve(distinct.size());
  for (const auto& each : distinct) names.push_back(each.second->name());
  return names;
}

}  // namespace cuhang::collect
