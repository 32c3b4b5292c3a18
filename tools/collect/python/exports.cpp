#include "collect/python/exports.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace cuhang::collect::python {
namespace {

constexpr unsigned most_segments = 64;
constexpr unsigned most_dynamic_entries = 1024;
constexpr unsigned longest_chain = 1024;

struct GnuHashHeader {
  std::uint32_t buckets;
  std::uint32_t first_symbol;
  std::uint32_t filter_words;
  std::uint32_t filter_shift;
};

std::uint32_t gnu_hash(std::string_view name) {
  std::uint32_t hash = 5381;
  for (const unsigned char letter : name) hash = hash * 33 + letter;
  return hash;
}

std::uint32_t old_hash(std::string_view name) {
  std::uint32_t hash = 0;
  for (const unsigned char letter : name) {
    hash = (hash << 4) + letter;
    hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fff'ffff;
  }
  return hash;
}

std::uint64_t dynamic_section(const native::Memory& memory, const native::LoadedModule& module) {
  const auto header = memory.read<Elf64_Ehdr>(module.begin);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return 0;
  for (unsigned i = 0; i < std::min<unsigned>(header->e_phnum, most_segments); ++i) {
    const auto segment = memory.read<Elf64_Phdr>(module.begin + header->e_phoff + i * sizeof(Elf64_Phdr));
    if (segment && segment->p_type == PT_DYNAMIC) return module.bias + segment->p_vaddr;
  }
  return 0;
}

}  // namespace

Exports::Exports(const native::Memory& memory, const native::LoadedModule& module)
    : memory_(memory), bias_(module.bias) {
  const std::uint64_t section = dynamic_section(memory, module);
  for (unsigned i = 0; section != 0 && i < most_dynamic_entries; ++i) {
    const auto entry = memory.read<Elf64_Dyn>(section + i * sizeof(Elf64_Dyn));
    if (!entry || entry->d_tag == DT_NULL) break;
    // The loader relocates these entries only where the section is writable.
    const std::uint64_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < module.begin ? bias_ : 0);
    if (entry->d_tag == DT_SYMTAB) symbols_ = address;
    if (entry->d_tag == DT_STRTAB) names_ = address;
    if (entry->d_tag == DT_GNU_HASH) gnu_hash_ = address;
    if (entry->d_tag == DT_HASH) old_hash_ = address;
  }
}

std::uint64_t Exports::find(std::string_view name) const {
  if (gnu_hash_ != 0) return find_by_gnu_hash(name);
  return old_hash_ != 0 ? find_by_old_hash(name) : 0;
}

std::uint64_t Exports::find_by_gnu_hash(std::string_view name) const {
  const auto header = memory_.read<GnuHashHeader>(gnu_hash_);
  if (!header || header->buckets == 0) return 0;
  const std::uint64_t buckets = gnu_hash_ + sizeof(GnuHashHeader) + sizeof(std::uint64_t) * header->filter_words;
  const std::uint64_t chains = buckets + sizeof(std::uint32_t) * header->buckets;
  std::uint64_t index = word(buckets, gnu_hash(name) % header->buckets);
  for (unsigned step = 0; index != 0 && index >= header->first_symbol && step < longest_chain; ++step, ++index) {
    if (const std::uint64_t address = address_if_named(index, name)) return address;
    if (word(chains, index - header->first_symbol) & 1) break;
  }
  return 0;
}

// The table holds the number of buckets, the number of symbols, the buckets, and each symbol's successor.
std::uint64_t Exports::find_by_old_hash(std::string_view name) const {
  const std::uint64_t buckets = word(old_hash_, 0);
  if (buckets == 0) return 0;
  std::uint64_t index = word(old_hash_, 2 + old_hash(name) % buckets);
  for (unsigned step = 0; index != 0 && step < longest_chain; ++step, index = word(old_hash_, 2 + buckets + index)) {
    if (const std::uint64_t address = address_if_named(index, name)) return address;
  }
  return 0;
}

std::uint64_t Exports::address_if_named(std::uint64_t index, std::string_view name) const {
  const auto symbol = memory_.read<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
  if (!symbol || symbol->st_shndx == SHN_UNDEF) return 0;
  return memory_.read_string(names_ + symbol->st_name, name.size() + 1) == name ? bias_ + symbol->st_value : 0;
}

std::uint32_t Exports::word(std::uint64_t array, std::uint64_t index) const {
  return memory_.read<std::uint32_t>(array + index * sizeof(std::uint32_t)).value_or(0);
}

}  // namespace cuhang::collect::python
