#include "collect/native/symbol_table.hpp"

#include <algorithm>
#include <string_view>
#include <tuple>

namespace cuhang::collect::native {
namespace {

struct Symbol {
  std::string_view name;
  std::uint64_t size = 0;
  bool local = false;

  // Among aliases the one that a programmer would write comes first: read, not __GI___libc_read.
  [[nodiscard]] auto rank() const { return std::tuple(size, local, name.find_first_not_of('_'), name.size()); }
};

bool is_function(const GElf_Sym& entry) {
  const unsigned type = GELF_ST_TYPE(entry.st_info);
  return entry.st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

Symbol read_symbol(Elf* elf, const GElf_Shdr& table, const GElf_Sym& entry) {
  const char* text = elf_strptr(elf, table.sh_link, entry.st_name);
  const std::string_view versioned = text == nullptr ? "" : text;
  return {versioned.substr(0, versioned.find('@')), entry.st_size, GELF_ST_BIND(entry.st_info) == STB_LOCAL};
}

void keep_better(Symbol& best, const Symbol& other) {
  if (!other.name.empty() && (best.name.empty() || other.rank() < best.rank())) best = other;
}

// `visit` takes the file, the table and one of its entries.
template <class Visit>
void for_each_symbol(const ModuleFiles& files, const Visit& visit) {
  for (const ElfFile* file : {files.binary.get(), files.debug.get()}) {
    if (file == nullptr) continue;
    for (const ElfFile::Section& table : file->sections()) {
      if (table.header.sh_type != SHT_SYMTAB && table.header.sh_type != SHT_DYNSYM) continue;
      Elf_Data* entries = elf_getdata(table.handle, nullptr);
      GElf_Sym entry{};
      for (int i = 0; gelf_getsym(entries, i, &entry) != nullptr; ++i) visit(file->handle(), table.header, entry);
    }
  }
}

}  // namespace

std::vector<std::string> find_symbols(const ModuleFiles& files, std::span<const std::uint64_t> offsets) {
  std::vector<Symbol> best(offsets.size());
  for_each_symbol(files, [&](Elf* elf, const GElf_Shdr& table, const GElf_Sym& entry) {
    if (!is_function(entry)) return;
    for (auto offset = std::lower_bound(offsets.begin(), offsets.end(), entry.st_value);
         offset != offsets.end() && *offset - entry.st_value < entry.st_size; ++offset) {
      keep_better(best[offset - offsets.begin()], read_symbol(elf, table, entry));
    }
  });
  std::vector<std::string> names;
  names.reserve(best.size());
  for (const Symbol& symbol : best) names.emplace_back(symbol.name);
  return names;
}

std::optional<Variable> find_variable(const ModuleFiles& files, std::uint64_t offset) {
  std::optional<Variable> found;
  for_each_symbol(files, [&](Elf* elf, const GElf_Shdr& table, const GElf_Sym& entry) {
    if (!found && GELF_ST_TYPE(entry.st_info) == STT_OBJECT && offset - entry.st_value < entry.st_size)
      found = {std::string(read_symbol(elf, table, entry).name), offset - entry.st_value};
  });
  return found;
}

}  // namespace cuhang::collect::native
