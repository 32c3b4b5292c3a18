#include "collect/native/unwind_tables.hpp"

#include <dwarf.h>

#include <new>

// libunwind exports this for its own ptrace and core file readers, and declares it in no public header.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*, unw_proc_info_t*, int,
                                                  void*);

namespace cuhang::collect::native {
namespace {

// The start of .eh_frame_hdr in the one form that linkers write. A sorted table of two 32-bit words an entry follows.
struct IndexHeader {
  std::uint8_t version;
  std::uint8_t frames_encoding;
  std::uint8_t count_encoding;
  std::uint8_t table_encoding;
  std::int32_t frames;
  std::uint32_t count;

  [[nodiscard]] bool is_searchable() const {
    const unsigned frames_format = frames_encoding % 16;
    return version == 1 && (frames_format == DW_EH_PE_sdata4 || frames_format == DW_EH_PE_udata4) &&
           count_encoding == DW_EH_PE_udata4 && table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
  }
};

UnwindSource& source_of(void* argument) { return *static_cast<UnwindSource*>(argument); }

int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t* procedure, int with_rules,
                   void* argument) {
  UnwindSource& source = source_of(argument);
  const LoadedModule* module = find_containing(source.modules, address);
  if (module == nullptr || module->unwind_index == 0) return -UNW_ENOINFO;
  const auto header = source.memory.read<IndexHeader>(module->unwind_index);
  if (!header || !header->is_searchable()) return -UNW_ENOINFO;
  unw_dyn_info_t table{.start_ip = module->begin, .end_ip = module->end, .format = UNW_INFO_FORMAT_REMOTE_TABLE};
  table.u.rti = {.segbase = module->unwind_index,
                 .table_len = header->count,  // In 64-bit words.
                 .table_data = module->unwind_index + sizeof(IndexHeader)};
  return UNW_OBJ(dwarf_search_unwind_table)(space, address, &table, procedure, with_rules, argument);
}

int access_memory(unw_addr_space_t /*space*/, unw_word_t address, unw_word_t* value, int write, void* argument) {
  UnwindSource& source = source_of(argument);
  if (write != 0) return -UNW_EINVAL;
  auto word = source.sample != nullptr ? source.sample->word_at(address) : std::nullopt;
  if (!word) word = source.memory.read<std::uint64_t>(address);
  *value = word.value_or(0);
  return word ? 0 : -UNW_EINVAL;
}

int access_register(unw_addr_space_t /*space*/, unw_regnum_t number, unw_word_t* value, int write, void* argument) {
  UnwindSource& source = source_of(argument);
  if (write != 0) return -UNW_EREADONLYREG;
  const auto& known = source.sample->registers.known;
  const auto found = known.find(number);
  if (found == known.end()) {
    if (number == cpu::frame_pointer) source.lacked_frame_pointer = true;
    return -UNW_EBADREG;
  }
  *value = found->second;
  return 0;
}

unw_addr_space_t create_address_space() {
  unw_accessors_t accessors{
      .find_proc_info = find_procedure,
      .put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {},  // libunwind frees what its search returns.
      .get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int { return -UNW_ENOINFO; },
      .access_mem = access_memory,
      .access_reg = access_register,
      .access_fpreg = [](unw_addr_space_t, unw_regnum_t, unw_fpreg_t*, int, void*) -> int { return -UNW_EBADREG; },
      .resume = [](unw_addr_space_t, unw_cursor_t*, void*) -> int { return -UNW_EINVAL; },
  };
  unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
  if (space == nullptr) throw std::bad_alloc();
  unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
  return space;
}

}  // namespace

UnwindTables::UnwindTables(CachedMemory& memory, const std::vector<LoadedModule>& modules)
    : source_{memory, modules}, space_(create_address_space(), unw_destroy_addr_space) {}

bool UnwindTables::start(unw_cursor_t& cursor, const Sample& sample) {
  source_.sample = &sample;
  source_.lacked_frame_pointer = false;
  return unw_init_remote(&cursor, space_.get(), &source_) == 0;
}

std::optional<std::uint64_t> UnwindTables::function_at(std::uint64_t address) {
  UnwindSource tables_only{source_.memory, source_.modules};
  unw_proc_info_t procedure{};
  if (find_procedure(space_.get(), address, &procedure, 0, &tables_only) != 0) return std::nullopt;
  return procedure.start_ip;
}

}  // namespace cuhang::collect::native
