// The core is ELF, with a section for each table. A section's link and info name the entry that it belongs to:
// device > multiprocessor > block > warp > thread > call stack. The format is that of the toolkit's cudacoredump.h.
#include "collect/gpu/core_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "collect/errand.hpp"
#include "collect/gpu/bytes.hpp"
#include "collect/gpu/sighting.hpp"
#include "dump/json.hpp"

namespace cuhang::collect::gpu {
namespace {

using Extent = std::array<std::uint32_t, 3>;

constexpr std::size_t most_grids = 4096;
constexpr std::size_t deepest_stack = 64;
constexpr std::chrono::seconds deadline{120};

enum class Table : std::uint32_t {
  module_image = SHT_LOUSER + 7,
  call_stack = SHT_LOUSER + 8,
  multiprocessors = SHT_LOUSER + 11,
  grids = SHT_LOUSER + 12,
  blocks = SHT_LOUSER + 13,
  warps = SHT_LOUSER + 14,
  threads = SHT_LOUSER + 15,
};

// The fields that are used, by their offsets. Entries grow from one driver to the next.
template <class T>
struct Field {
  std::size_t offset;

  T operator()(std::string_view entry) const { return cursor_at(entry, offset).read<T>(); }
  [[nodiscard]] T or_zero(std::string_view entry) const {
    return entry.size() < offset + sizeof(T) ? 0 : (*this)(entry);
  }
};

constexpr Field<std::uint64_t> grid_id{0};
constexpr Field<std::uint64_t> grid_entry_address{24};
constexpr Field<Extent> grid_extent{72};
constexpr Field<Extent> grid_block_extent{84};
constexpr Field<std::uint32_t> multiprocessor_exception{8};
constexpr Field<std::uint32_t> multiprocessor_knows_error{12};
constexpr Field<std::uint64_t> multiprocessor_error_address{16};
constexpr Field<std::uint64_t> block_grid_id{0};
constexpr Field<Extent> block_index{8};
constexpr Field<std::uint64_t> warp_error_address{0};
constexpr Field<std::uint32_t> warp_knows_error{24};
constexpr Field<std::uint64_t> thread_address{0};
constexpr Field<Extent> thread_index{20};
constexpr Field<std::uint32_t> thread_exception{32};
constexpr Field<std::uint64_t> call_return_address{8};

std::string exception_text(std::uint32_t code) {
  static const std::map<std::uint32_t, const char*> meanings = {{4, "illegal instruction"},
                                                                {5, "shared or local memory access out of range"},
                                                                {6, "misaligned address"},
                                                                {7, "wrong address space"},
                                                                {8, "invalid program counter"},
                                                                {9, "stack overflow"},
                                                                {10, "illegal memory access"},
                                                                {12, "device-side assert"},
                                                                {14, "illegal memory access"},
                                                                {17, "cluster memory access out of range"},
                                                                {18, "access to a cluster's block that has ended"},
                                                                {30, "illegal memory access"},
                                                                {35, "stack overflow"}};
  const auto found = meanings.find(code);
  return found != meanings.end() ? found->second : "GPU exception " + std::to_string(code);
}

struct Section {
  std::size_t number = 0;
  std::uint32_t owner = 0;  // The entry that it belongs to.
  std::string_view bytes;
  std::size_t entry_size = 1;

  [[nodiscard]] std::size_t size() const { return bytes.size() / entry_size; }
  [[nodiscard]] std::string_view operator[](std::size_t index) const {
    return bytes.substr(index * entry_size, entry_size);
  }
};

class CoreReader {
 public:
  explicit CoreReader(Elf* elf) : places_([this](std::uint64_t) { return next_module(); }) {
    std::size_t unclaimed = whole_file(elf).size();
    for (Elf_Scn* next = elf_nextscn(elf, nullptr); next != nullptr; next = elf_nextscn(elf, next)) {
      GElf_Shdr header{};
      if (gelf_getshdr(next, &header) == nullptr) throw Error("a section's header cannot be read");
      const Table table{header.sh_type};
      const bool is_used = table >= Table::module_image && table <= Table::threads && header.sh_size != 0;
      if (!is_used) continue;
      const Section section{elf_ndxscn(next), header.sh_info, contents(elf, header), header.sh_entsize};
      if (__builtin_sub_overflow(unclaimed, header.sh_size, &unclaimed)) throw Error("its sections overlap");
      add(table, header.sh_link, section);
    }
    if (multiprocessors_.empty()) throw Error("it describes no GPU");
  }

  dump::Dump read() && {
    for (const Section& table : grid_tables_) read_grids(table);
    for (const Section& table : multiprocessors_) read_multiprocessors(table);
    for (const Section& table : multiprocessors_) read_exceptions(table);
    dump::Dump sighting;
    for (auto& [key, grid] : grids_) {
      if (grid.lanes.empty()) continue;
      if (grid.kernel.name.empty()) grid.kernel.name = places_.frames(grid.entry_address).back().symbol;
      places_.summarise(grid.kernel, {std::move(grid.lanes)}, sighting.code);
      inside_.kernels.push_back(std::move(grid.kernel));
    }
    sighting.inside = std::move(inside_);
    return sighting;
  }

 private:
  struct Grid {
    dump::RunningKernel kernel;
    std::uint64_t entry_address = 0;
    std::vector<Lanes> lanes;
  };

  static std::uint64_t key_of(std::uint64_t section, std::uint64_t entry) { return section << 32 | entry; }

  void add(Table table, std::uint32_t link, const Section& section) {
    if (table == Table::module_image) return images_.push_back(section.bytes);
    if (section.entry_size == 0 || section.entry_size > section.bytes.size())
      throw Error("a table's entries have an impossible size");
    if (table == Table::grids) return grid_tables_.push_back(section);
    if (table == Table::multiprocessors) return multiprocessors_.push_back(section);
    children_[table].emplace(key_of(link, section.owner), section);
  }

  Section child(const Section& parent, std::size_t entry, Table table) {
    const auto& sections = children_[table];
    const auto found = sections.find(key_of(parent.number, entry));
    return found != sections.end() ? found->second : Section{};
  }

  // The program's own modules come after the driver's.
  std::unique_ptr<native::ElfFile> next_module() {
    for (; !images_.empty(); images_.pop_back()) {
      if (auto file = native::ElfFile::from_image({images_.back().begin(), images_.back().end()})) {
        images_.pop_back();
        return file;
      }
    }
    return nullptr;
  }

  void read_grids(const Section& table) {
    if (grids_.size() + table.size() > most_grids) throw Error("it lists more kernels than any GPU runs");
    for (std::size_t index = 0; index < table.size(); ++index) {
      const std::string_view entry = table[index];
      grids_[{table.owner, grid_id(entry)}] = {{.device = static_cast<int>(table.owner),
                                                .grid_id = grid_id(entry),
                                                .launch = {grid_extent(entry), grid_block_extent(entry)}},
                                               grid_entry_address(entry),
                                               {}};
    }
  }

  void read_multiprocessors(const Section& table) {
    inside_.multiprocessors = std::max(inside_.multiprocessors, static_cast<int>(table.size()));
    for (std::size_t index = 0; index < table.size(); ++index) {
      const Section blocks = child(table, index, Table::blocks);
      for (std::size_t block = 0; block < blocks.size(); ++block) {
        const auto grid = grids_.find({table.owner, block_grid_id(blocks[block])});
        if (grid == grids_.end()) throw Error("a block belongs to no kernel");
        const std::uint64_t number = count_through(block_index(blocks[block]), grid->second.kernel.launch.grid);
        const Section warps = child(blocks, block, Table::warps);
        for (std::size_t warp = 0; warp < warps.size(); ++warp)
          read_warp(grid->second, number, warps[warp], child(warps, warp, Table::threads));
      }
    }
  }

  void read_warp(Grid& grid, std::uint64_t block, std::string_view warp, const Section& threads) {
    for (std::size_t index = 0; index < threads.size(); ++index) {
      const std::string_view thread = threads[index];
      const std::uint32_t exception = thread_exception(thread);
      // A warp gets a few instructions further before its error stops it.
      const bool is_past_error = exception != 0 && warp_knows_error(warp) != 0;
      Lanes lane{block, count_through(thread_index(thread), grid.kernel.launch.block),
                 1,     is_past_error ? warp_error_address(warp) : thread_address(thread),
                 {},    exception != 0};
      const Section calls = child(threads, index, Table::call_stack);
      for (std::size_t call = 0; call < std::min(calls.size(), deepest_stack); ++call)
        lane.callers.push_back(call_return_address(calls[call]));
      if (exception != 0) inside_.fault = exception_text(exception);
      const auto place = [](const Lanes& each) { return std::tie(each.address, each.callers, each.faulted); };
      if (index != 0 && place(grid.lanes.back()) == place(lane)) {
        ++grid.lanes.back().count;
      } else {
        grid.lanes.push_back(std::move(lane));
      }
    }
  }

  // The warps that faulted may all have ended. Then only their multiprocessor remembers the place.
  void read_exceptions(const Section& table) {
    for (std::size_t index = 0; index < table.size() && inside_.fault.empty(); ++index) {
      const std::uint32_t exception = multiprocessor_exception.or_zero(table[index]);
      if (exception == 0) continue;
      inside_.fault = exception_text(exception);
      if (multiprocessor_knows_error.or_zero(table[index]) == 0) continue;
      const std::uint64_t address = multiprocessor_error_address(table[index]);
      grid_around(address, table.owner).lanes.push_back({.address = address, .faulted = true});
    }
  }

  Grid& grid_around(std::uint64_t address, std::uint32_t device) {
    const std::string function = places_.frames(address).back().symbol;
    for (auto& [key, grid] : grids_) {
      if (key.first == device && places_.frames(grid.entry_address).back().symbol == function) return grid;
    }
    return grids_[{device, UINT64_MAX}] = {{.name = function, .device = static_cast<int>(device)}, 0, {}};
  }

  std::vector<std::string_view> images_;
  std::vector<Section> grid_tables_;
  std::vector<Section> multiprocessors_;
  std::map<Table, std::unordered_map<std::uint64_t, Section>> children_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, Grid> grids_;
  Places places_;
  dump::Inside inside_{.approach = dump::Approach::core};
};

// The section headers are written last. Beyond 65,279 sections, the first one holds their number.
bool has_all_headers(std::string_view file) {
  try {
    const auto header = Cursor(file).read<Elf64_Ehdr>();
    const Cursor sections = cursor_at(file, header.e_shoff);
    const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : Cursor(sections).read<Elf64_Shdr>().sh_size;
    return header.e_shoff != 0 && count <= sections.left() / sizeof(Elf64_Shdr);
  } catch (const Error&) {
    return false;
  }
}

std::string first_bytes(const std::string& path) {
  std::string bytes(sizeof(Elf64_Ehdr), '\0');
  const ssize_t size = pread(native::open_regular_file(path).get(), bytes.data(), bytes.size(), 0);
  return bytes.substr(0, std::max<ssize_t>(size, 0));
}

}  // namespace

bool looks_like_core(const std::string& path) { return first_bytes(path).starts_with(ELFMAG); }

bool is_whole_core(const std::string& path) {
  const auto file = native::ElfFile::open(path);
  return file != nullptr && has_all_headers(whole_file(file->handle()));
}

dump::Dump read_core(const native::ElfFile& file) {
  GElf_Ehdr header{};
  if (gelf_getehdr(file.handle(), &header) == nullptr || header.e_type != ET_CORE || header.e_machine != EM_CUDA ||
      header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
    throw Error(header.e_type == ET_CORE ? "this core is not a GPU's; gdb opens that of a process"
                                         : "this ELF file is not a GPU's core");
  if (!has_all_headers(whole_file(file.handle())))
    throw Error("the core is cut short: the disk was full, or the program was killed while it was being written");
  try {
    return CoreReader(file.handle()).read();
  } catch (const Error& error) {
    throw Error(std::string("the core is damaged: ") + error.what());
  }
}

dump::Dump load_core(const std::string& path) {
  try {
    Errand errand([&] {
      const auto file = native::ElfFile::open(path);
      if (file == nullptr)
        throw Error(looks_like_core(path) ? "the core is cut short, or its header is damaged"
                                          : "this is not a GPU's core; if it is compressed, unpack it first");
      dump::Dump sighting = read_core(*file);
      if (sighting.inside) sighting.inside->core = std::filesystem::absolute(path);
      return dump::to_json(sighting, {});
    });
    if (!errand.wait(deadline)) throw Error("reading the core took over " + std::to_string(deadline.count()) + " s");
    return dump::from_json(errand.result());
  } catch (const Error& error) {
    throw Error(path + ": " + error.what());
  }
}

}  // namespace cuhang::collect::gpu
