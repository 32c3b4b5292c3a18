#include "hooks/rebinding.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace cuhang::hooks {
namespace {

using Address = ElfW(Addr);

class Executable {
 public:
  Executable() {
    const auto take_first = [](dl_phdr_info* module, std::size_t /*size*/, void* self) {
      static_cast<Executable*>(self)->bias_ = module->dlpi_addr;
      static_cast<Executable*>(self)->segments_ = {module->dlpi_phdr, module->dlpi_phnum};
      return 1;
    };
    dl_iterate_phdr(take_first, this);
  }

  void rebind(std::span<const ElfW(Rela)> relocations, std::span<const Rebinding> rebindings) const {
    for (const ElfW(Rela) & relocation : relocations) {
      if (ELF64_R_SYM(relocation.r_info) == 0) continue;
      const std::string_view name = names() + symbols()[ELF64_R_SYM(relocation.r_info)].st_name;
      const auto wanted = std::ranges::find(rebindings, name, &Rebinding::name);
      if (wanted != rebindings.end()) overwrite(bias_ + relocation.r_offset, wanted->replacement);
    }
  }

  [[nodiscard]] std::span<const ElfW(Rela)> relocations(int table, int size, std::size_t skipped = 0) const {
    return std::span(reinterpret_cast<const ElfW(Rela)*>(entry(table)), entry(size) / sizeof(ElfW(Rela)))
        .subspan(skipped);
  }

  // glibc has already added the bias to those that are addresses.
  [[nodiscard]] Address entry(int tag) const {
    const ElfW(Phdr)* dynamic = segment(PT_DYNAMIC);
    if (dynamic == nullptr) return 0;
    const auto* next = reinterpret_cast<const ElfW(Dyn)*>(bias_ + dynamic->p_vaddr);
    while (next->d_tag != DT_NULL && next->d_tag != tag) ++next;
    return next->d_tag == tag ? next->d_un.d_ptr : 0;
  }

 private:
  [[nodiscard]] const char* names() const { return reinterpret_cast<const char*>(entry(DT_STRTAB)); }
  [[nodiscard]] const ElfW(Sym) * symbols() const { return reinterpret_cast<const ElfW(Sym)*>(entry(DT_SYMTAB)); }

  [[nodiscard]] const ElfW(Phdr) * segment(ElfW(Word) type) const {
    const auto found = std::ranges::find(segments_, type, &ElfW(Phdr)::p_type);
    return found == segments_.end() ? nullptr : &*found;
  }

  // The loader has made the whole pages of one segment read-only.
  void overwrite(Address slot, void* value) const {
    const auto page_size = static_cast<Address>(getpagesize());
    const ElfW(Phdr)* sealed = segment(PT_GNU_RELRO);
    const bool is_sealed = sealed != nullptr && slot >= bias_ + sealed->p_vaddr &&
                           slot < (bias_ + sealed->p_vaddr + sealed->p_memsz) / page_size * page_size;
    auto* page = reinterpret_cast<void*>(slot / page_size * page_size);
    if (is_sealed && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) return;
    *reinterpret_cast<void**>(slot) = value;
    if (is_sealed) mprotect(page, page_size, PROT_READ);
  }

  Address bias_ = 0;
  std::span<const ElfW(Phdr)> segments_;
};

}  // namespace

void rebind_imports(std::span<const Rebinding> rebindings) {
  const Executable executable;
  executable.rebind(executable.relocations(DT_JMPREL, DT_PLTRELSZ), rebindings);
  executable.rebind(executable.relocations(DT_RELA, DT_RELASZ, executable.entry(DT_RELACOUNT)), rebindings);
}

}  // namespace cuhang::hooks
