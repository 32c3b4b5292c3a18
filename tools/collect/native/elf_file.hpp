#pragma once

#include <gelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collect/native/files.hpp"

namespace cuhang::collect::native {

class ElfFile {
 public:
  struct DebugLink {
    std::string name;
    std::uint32_t checksum = 0;
  };

  struct Section {
    Elf_Scn* handle = nullptr;
    GElf_Shdr header{};
    std::string_view name;  // Empty if it cannot be read.
  };

  // Null unless it is ELF.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  static std::unique_ptr<ElfFile> from_image(std::vector<char> image);

  [[nodiscard]] Elf* handle() const { return elf_.get(); }
  [[nodiscard]] FileTimes times() const { return times_of(file_); }
  [[nodiscard]] std::vector<Section> sections() const;  // Those whose header can be read.
  [[nodiscard]] std::string build_id() const;
  [[nodiscard]] std::optional<DebugLink> debug_link() const;
  [[nodiscard]] std::uint32_t checksum() const;  // As a debug link states it.
  [[nodiscard]] bool has_debug_info() const;

 private:
  Descriptor file_;
  std::vector<char> image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
};

}  // namespace cuhang::collect::native
