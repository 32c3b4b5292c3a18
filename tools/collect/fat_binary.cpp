#include "collect/fat_binary.hpp"

#include <fmt/format.h>

#include <map>
#include <tuple>

#include "collect/store_view.hpp"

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
  std::size_t names = 0;
  elf_getshdrstrndx(file.handle(), &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.handle(), section)) != nullptr;) {
    GElf_Shdr header;
    const char* found =
        gelf_getshdr(section, &header) != nullptr ? elf_strptr(file.handle(), names, header.sh_name) : nullptr;
    const Elf_Data* data = found != nullptr && name == found ? elf_rawdata(section, nullptr) : nullptr;
    if (data != nullptr && data->d_buf != nullptr) return {static_cast<const char*>(data->d_buf), data->d_size};
  }
  return {};
}

// Compressed code cannot be told from the outside.
bool has_no_function(std::string_view code) {
  return code.starts_with(ELFMAG) && code.find(".text.") == std::string_view::npos;
}

FatBinary read_entries(std::string_view entries) {
  constexpr std::uint16_t ptx = 1;
  constexpr std::uint16_t machine_code = 2;
  constexpr std::uint64_t for_one_gpu = 1U << 20;
  constexpr std::uint64_t for_one_family = 1U << 21;
  FatBinary binary;
  bool all_empty = true;
  bool has_machine_code = false;
  while (entries.size() >= sizeof(FatEntry)) {
    const auto entry = value_from<FatEntry>(entries);
    entries = after(entries, std::max<std::uint64_t>(entry.size, sizeof entry));
    if (entry.kind == machine_code) {
      has_machine_code = true;
      all_empty = all_empty && has_no_function(entries.substr(0, entry.code_size));
    }
    entries = after(entries, entry.code_size);
    if (entry.kind != ptx && entry.kind != machine_code) continue;
    const char* suffix = (entry.flags & for_one_gpu) != 0 ? "a" : (entry.flags & for_one_family) != 0 ? "f" : "";
    binary.push_back({entry.kind == ptx, entry.architecture, suffix, entry.code_major, entry.code_minor});
  }
  return has_machine_code && all_empty ? FatBinary{} : binary;
}

}  // namespace

std::string GpuCode::name() const { return fmt::format("{}_{}{}", is_ptx ? "compute" : "sm", architecture, suffix); }

std::vector<FatBinary> fat_binaries_in(std::string_view section) {
  constexpr std::uint32_t magic = 0xba55ed50;
  std::vector<FatBinary> binaries;
  while (section.size() >= sizeof(FatHeader)) {
    const auto header = value_from<FatHeader>(section);
    const bool valid = header.magic == magic && header.size >= sizeof header;
    section = after(section, valid ? header.size : 8);  // Zeros pad one fat binary out to the next.
    if (!valid) continue;
    if (FatBinary binary = read_entries(section.substr(0, header.entries_size)); !binary.empty())
      binaries.push_back(std::move(binary));
    section = after(section, header.entries_size);
  }
  return binaries;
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
