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

native::Descriptor open_record(const std::string& path, int flags = 0) {
  return native::Descriptor(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK | flags));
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
  owner_ = file.st_uid;
}

// Through its descriptors, since a record may have no name; and by name, since a program may close them all.
std::optional<RecordMapping> RecordMapping::of_live(pid_t pid) {
  for (const native::Mapping& mapping : native::read_mappings(pid)) {
    if (!names_record(mapping.path)) continue;
    std::vector<std::string> ways = {native::proc_path(pid, "root") + mapping.path};
    for (const fs::path& link : entries_of(native::proc_path(pid, "fd"))) {
      if (names_record(native::read_link(link))) ways.push_back(link);
    }
    for (const std::string& way : ways) {
      struct stat file {};
      const native::Descriptor descriptor = open_record(way);
      if (fstat(descriptor.get(), &file) == 0 && file.st_ino == mapping.inode) return RecordMapping(descriptor.get());
    }
  }
  return std::nullopt;
}

std::optional<RecordMapping> RecordMapping::left_by(pid_t pid) {
  native::Descriptor newest;
  std::string newest_path;
  time_t newest_time = 0;
  for (const fs::path& path : entries_of(record::directory)) {
    if (!path.filename().string().starts_with(fmt::format("{}{}-", record::name_prefix, pid))) continue;
    native::Descriptor descriptor = open_record(path, O_NOFOLLOW);
    struct stat file {};
    // One that is still locked belongs to a live process in another pid namespace.
    if (fstat(descriptor.get(), &file) != 0 || !S_ISREG(file.st_mode) || file.st_ctime < newest_time ||
        (geteuid() != 0 && file.st_uid != geteuid()) || flock(descriptor.get(), LOCK_SH | LOCK_NB) != 0) {
      continue;
    }
    newest = std::move(descriptor);
    newest_path = path;
    newest_time = file.st_ctime;
  }
  return newest ? std::optional(RecordMapping(newest.get(), newest_path)) : std::nullopt;
}

std::vector<RecordMapping> RecordMapping::all_named() {
  std::vector<RecordMapping> all;
  for (const fs::path& path : entries_of(record::directory)) {
    const native::Descriptor descriptor = names_record(path) ? open_record(path, O_NOFOLLOW) : native::Descriptor();
    struct stat file {};
    if (fstat(descriptor.get(), &file) != 0 || !S_ISREG(file.st_mode) || file.st_uid != geteuid() ||
        file.st_size != sizeof(Record))
      continue;
    const bool is_left_over = flock(descriptor.get(), LOCK_SH | LOCK_NB) == 0;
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

void RecordMapping::remove() const {
  record::remove_trigger(live().core);
  if (!path_.empty()) unlink(path_.c_str());
}

}  // namespace cuhang::collect
