#include "collect/record_mapping.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>

#include "collect/native/files.hpp"
#include "collect/native/maps.hpp"
#include "dump/error.hpp"
#include "record/core_trigger.hpp"
#include "record/layout_hash.hpp"

namespace cuhang::collect {
namespace {

namespace fs = std::filesystem;
using native::entries_of;
using record::Record;

bool names_record(const std::string& path) {
  return path.starts_with(fmt::format("{}/{}", record::directory, record::name_prefix)) ||
         path.starts_with("/memfd:cuhang-record");
}

// Another user may have chosen where the name leads, so it is opened for use only once it is known to be a regular
// file that passes the test.
template <class Test>
native::Descriptor open_record(const std::string& path, int flags, const Test& test) {
  const native::Descriptor place(open(path.c_str(), O_PATH | O_CLOEXEC | flags));
  struct stat file {};
  if (fstat(place.get(), &file) != 0 || !S_ISREG(file.st_mode) || !test(file)) return {};
  const std::string same = fmt::format("/proc/self/fd/{}", place.get());
  const bool has_proc = access(same.c_str(), F_OK) == 0;
  return native::Descriptor(
      open((has_proc ? same : path).c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK | (has_proc ? 0 : flags)));
}

native::Descriptor open_named(const fs::path& path, bool of_any_user) {
  return open_record(path, O_NOFOLLOW,
                     [&](const struct stat& file) { return of_any_user || file.st_uid == geteuid(); });
}

std::vector<fs::path> names_for(pid_t pid) {
  std::vector<fs::path> paths = entries_of(record::directory);
  const std::string prefix = fmt::format("{}{}-", record::name_prefix, pid);
  std::erase_if(paths, [&](const fs::path& path) { return !path.filename().string().starts_with(prefix); });
  return paths;
}

// A process that was killed while it made its record has recorded nothing.
bool was_begun(const native::Descriptor& file) {
  std::uint64_t first = 0;
  return pread(file.get(), &first, sizeof first, 0) == sizeof first && first != 0;
}

bool is_locked(const native::Descriptor& file) { return flock(file.get(), LOCK_SH | LOCK_NB) != 0; }

// Linux's commands for the locks of an open file, which flock does not see.
constexpr int get_file_lock = 36;
constexpr int set_file_lock = 37;

// For a process that is not dumpable, whose mappings even its own user may not read.
std::optional<RecordMapping> named_after(pid_t pid) {
  for (const fs::path& path : names_for(pid)) {
    const native::Descriptor descriptor = open_named(path, false);
    if (!was_begun(descriptor) || !is_locked(descriptor)) continue;
    RecordMapping record(descriptor.get());
    if (record.live().launcher.pid_namespace == native::own_pid_namespace()) return record;
  }
  return std::nullopt;
}

// Arm reorders reads. What was read before this is no newer than what is read after it.
void keep_order() { std::atomic_thread_fence(std::memory_order_acquire); }

template <class Entry>
void copy_whole(Entry& to, const Entry& from) {
  for (int attempt = 0; attempt < 16; ++attempt) {
    if (record::undisturbed(from.version, [&] { std::memcpy(&to, &from, sizeof to); })) return;
  }
  to = {};
}

}  // namespace

void RecordMapping::Unmap::operator()(Record* record) const { munmap(record, sizeof(Record)); }

RecordMapping::RecordMapping(int descriptor, std::string path) : path_(std::move(path)) {
  struct stat file {};
  std::array<std::uint64_t, 2> identity{};
  if (fstat(descriptor, &file) != 0 || pread(descriptor, identity.data(), sizeof identity, 0) < 0)
    fail_with_errno("cannot read the record");
  if (identity[0] != record::magic) throw Error("the record is damaged, or was never completed");
  if (identity[1] != record::layout_hash || file.st_size != sizeof(Record)) {
    throw Error("the record is from another release of cuhang: use the cuhang that came with that libcuhang.so");
  }
  void* mapped = mmap(nullptr, sizeof(Record), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (mapped == MAP_FAILED) fail_with_errno("cannot map the record");
  record_.reset(static_cast<Record*>(mapped));
  owner_ = {file.st_uid, file.st_gid};
}

// Through its descriptors, since a record may have no name; and by name, since a program may close them all.
std::optional<RecordMapping> RecordMapping::of_live(pid_t pid) {
  const std::vector<native::Mapping> mappings = native::read_mappings(pid);
  if (mappings.empty()) return named_after(pid);
  for (const native::Mapping& mapping : mappings) {
    if (!names_record(mapping.path)) continue;
    std::vector<std::string> ways = {native::proc_path(pid, "root") + mapping.path};
    for (const fs::path& link : entries_of(native::proc_path(pid, "fd"))) {
      if (names_record(native::read_link(link))) ways.push_back(link);
    }
    // It may have been made before the process gave up being root.
    const auto is_mapped = [&, user = native::user_of(pid).id](const struct stat& file) {
      return file.st_ino == mapping.inode && (file.st_uid == user || file.st_uid == 0 || user == 0);
    };
    for (const std::string& way : ways) {
      if (const native::Descriptor descriptor = open_record(way, 0, is_mapped)) return RecordMapping(descriptor.get());
    }
  }
  return std::nullopt;
}

std::optional<RecordMapping> RecordMapping::left_by(pid_t pid) {
  native::Descriptor newest;
  std::string newest_path;
  std::pair<bool, time_t> newest_rank;  // Root's own come before those that others may have planted.
  for (const fs::path& path : names_for(pid)) {
    native::Descriptor descriptor = open_named(path, geteuid() == 0);
    struct stat file {};
    // One that is still locked belongs to a live process in another pid namespace.
    if (fstat(descriptor.get(), &file) != 0 || !was_begun(descriptor) || is_locked(descriptor)) continue;
    const std::pair rank(file.st_uid == geteuid(), file.st_ctime);
    if (rank < newest_rank) continue;
    newest = std::move(descriptor);
    newest_path = path;
    newest_rank = rank;
  }
  return newest ? std::optional(RecordMapping(newest.get(), newest_path)) : std::nullopt;
}

std::vector<RecordMapping> RecordMapping::all_named() {
  std::vector<RecordMapping> all;
  for (const fs::path& path : entries_of(record::directory)) {
    const native::Descriptor descriptor = names_record(path) ? open_named(path, false) : native::Descriptor();
    if (!was_begun(descriptor)) continue;
    const bool is_left_over = !is_locked(descriptor);
    try {
      all.emplace_back(descriptor.get(), is_left_over ? path.string() : "");
    } catch (const Error&) {
      continue;
    }
  }
  return all;
}

// The order keeps the parts consistent in a busy process: every operation between a stream's `finished` and `queued`
// was listed when the operations were read, and every name that they use was stored before the store was.
std::unique_ptr<Record> RecordMapping::copy() const {
  const Record& from = *record_;
  auto to = std::make_unique_for_overwrite<Record>();
  to->header = from.header;
  keep_order();
  std::memcpy(static_cast<void*>(&to->settings), &from.settings,
              offsetof(Record, operations) - offsetof(Record, settings));
  keep_order();
  for (std::size_t i = 0; i < from.operations.size(); ++i) copy_whole(to->operations[i], from.operations[i]);
  for (std::size_t i = 0; to->ranks.communicators_used != 0 && i < record::max_exchanges; ++i)
    copy_whole(to->ranks.exchanges[i], from.ranks.exchanges[i]);
  copy_whole(to->guidance.step, from.guidance.step);
  for (std::size_t i = 0; i < from.driver_log.messages.size(); ++i)
    copy_whole(to->driver_log.messages[i], from.driver_log.messages[i]);
  for (std::size_t i = 0; i < from.streams.size(); ++i) {
    const std::uint64_t queued = to->streams[i].queued;
    const std::uint64_t finished = record::load(from.streams[i].finished);  // Its times were written before it.
    to->streams[i] = from.streams[i];
    to->streams[i].finished = std::max(finished, to->streams[i].base);
    to->streams[i].queued = std::max(queued, to->streams[i].finished);
  }
  for (std::size_t i = 0; i < from.threads.size(); ++i) {
    if (to->threads[i].id == 0) continue;
    copy_whole(to->threads[i].inner, from.threads[i].inner);
    for (std::size_t k = 0; k < record::calls_per_thread; ++k)
      copy_whole(to->threads[i].calls[k], from.threads[i].calls[k]);
  }
  keep_order();
  to->store = from.store;
  return to;
}

void RecordMapping::claim_for_collector(int descriptor) {
  const struct flock shared { .l_type = F_RDLCK };
  fcntl(descriptor, set_file_lock, &shared);
}

bool RecordMapping::has_collector() const {
  struct flock wanted {
    .l_type = F_WRLCK
  };
  return fcntl(open_named(path_, false).get(), get_file_lock, &wanted) == 0 && wanted.l_type != F_UNLCK;
}

void RecordMapping::remove() const {
  if (is_own()) record::remove_trigger(live().core);
  if (!path_.empty()) unlink(path_.c_str());
}

}  // namespace cuhang::collect
