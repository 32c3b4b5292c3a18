#include "collect/native/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include <algorithm>
#include <string_view>

namespace cuhang::collect::native {

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  auto file = std::make_unique<ElfFile>();
  file->file_ = open_regular_file(path);
  if (!file->file_) return nullptr;
  elf_version(EV_CURRENT);
  file->elf_.reset(elf_begin(file->file_.get(), ELF_C_READ_MMAP, nullptr));
  return elf_kind(file->handle()) == ELF_K_ELF ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::from_image(std::vector<char> image) {
  auto file = std::make_unique<ElfFile>();
  file->image_ = std::move(image);
  elf_version(EV_CURRENT);
  file->elf_.reset(elf_memory(file->image_.data(), file->image_.size()));
  return elf_kind(file->handle()) == ELF_K_ELF ? std::move(file) : nullptr;
}

std::vector<ElfFile::Section> ElfFile::sections() const {
  std::size_t names = 0;
  elf_getshdrstrndx(handle(), &names);
  std::vector<Section> all;
  for (Section next; (next.handle = elf_nextscn(handle(), next.handle)) != nullptr;) {
    if (gelf_getshdr(next.handle, &next.header) == nullptr) continue;
    const char* name = elf_strptr(handle(), names, next.header.sh_name);
    next.name = name != nullptr ? name : "";
    all.push_back(next);
  }
  return all;
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(handle(), &bytes);
  if (size <= 0) return {};
  return to_hex({static_cast<const std::uint8_t*>(bytes), static_cast<std::size_t>(size)});
}

std::optional<ElfFile::DebugLink> ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(handle(), &checksum);
  if (name == nullptr) return std::nullopt;
  return DebugLink{name, checksum};
}

std::uint32_t ElfFile::checksum() const {
  std::size_t size = 0;
  const void* bytes = elf_rawfile(handle(), &size);
  return static_cast<std::uint32_t>(crc32_z(0, static_cast<const Bytef*>(bytes), size));
}

bool ElfFile::has_debug_info() const {
  return std::ranges::any_of(sections(), [](const Section& section) {
    return section.header.sh_type != SHT_NOBITS && section.name.ends_with("debug_info");
  });
}

}  // namespace cuhang::collect::native
