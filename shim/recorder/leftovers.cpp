#include "recorder/leftovers.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "record/core_trigger.hpp"
#include "record/layout_hash.hpp"

namespace cuhang::recorder {
namespace {

using record::Record;

constexpr std::size_t most_leftovers = 16;
constexpr time_t longest_making = 60;
constexpr std::size_t longest_name = 31;

// Enough for the ranks of one machine, unless that would take over a sixteenth of shared memory.
std::size_t leftovers_to_keep() {
  struct statvfs space {};
  statvfs(record::directory.data(), &space);
  return std::clamp<std::size_t>(space.f_blocks * space.f_frsize / 16 / sizeof(Record), 1, most_leftovers);
}

bool shows_unfinished_business(const Record& left) {
  if (left.header.is_compiler && left.settings.under_run) return true;
  // The other ranks may yet come to wait for it.
  if (left.ranks.communicators_used != 0 && left.launcher.parent > 1 && kill(left.launcher.parent, 0) == 0) return true;
  const auto has_work = [](const record::Stream& stream) { return stream.finished < stream.queued; };
  const auto is_in_call = [](const record::Thread& thread) {
    const record::Call& call = thread.calls[thread.next_call % record::calls_per_thread];
    return thread.id != 0 && call.invocation.type != 0 && call.ended_at == 0;
  };
  return std::ranges::any_of(left.streams, has_work) || std::ranges::any_of(left.threads, is_in_call);
}

// Whether `test` holds for the record in that file. One of another release passes for `otherwise`.
template <class Test>
bool examine(int descriptor, const struct stat& file, bool otherwise, Test test) {
  void* mapped =
      file.st_size == sizeof(Record) ? mmap(nullptr, sizeof(Record), PROT_READ, MAP_SHARED, descriptor, 0) : MAP_FAILED;
  if (mapped == MAP_FAILED) return otherwise;
  const auto& record = *static_cast<const Record*>(mapped);
  const bool holds = record.header.layout == record::layout_hash ? test(record) : otherwise;
  munmap(mapped, sizeof(Record));
  return holds;
}

// A record is locked before it gets its size, and stays locked while its process lives.
bool is_left_over(int descriptor) { return flock(descriptor, LOCK_SH | LOCK_NB) == 0; }

// Its process may have been killed while making it.
bool is_whole(int descriptor) {
  std::uint64_t first = 0;
  return pread(descriptor, &first, sizeof first, 0) == sizeof first && first == record::magic;
}

// Removes the records of this user's dead processes, but for the newest few that ended with something pending.
class Sweep {
 public:
  void consider(int folder, const char* name, int descriptor, const struct stat& file) {
    // An empty file may be one whose maker is about to lock it.
    if ((file.st_size == 0 && time(nullptr) - file.st_mtime < longest_making) || !is_left_over(descriptor)) return;
    if (!is_whole(descriptor)) return void(unlinkat(folder, name, 0));
    examine(descriptor, file, false, [](const Record& left) {
      record::remove_trigger(left.core);
      return true;
    });
    Leftover leftover{file.st_mtim.tv_sec * record::second + file.st_mtim.tv_nsec};
    snprintf(leftover.name.data(), leftover.name.size(), "%s", name);
    Leftover& oldest = *std::ranges::min_element(kept_.begin(), kept_.begin() + count_, {}, &Leftover::made_at);
    if (leftover.made_at > oldest.made_at && examine(descriptor, file, true, shows_unfinished_business))
      std::swap(leftover, oldest);
    if (leftover.made_at != 0) unlinkat(folder, leftover.name.data(), 0);
  }

 private:
  struct Leftover {
    record::Nanoseconds made_at = 0;
    std::array<char, longest_name + 1> name{};
  };

  std::size_t count_ = leftovers_to_keep();
  std::array<Leftover, most_leftovers> kept_{};
};

bool is_record_name(std::string_view name) {
  if (name.size() > longest_name || name.rfind(record::name_prefix, 0) != 0) return false;
  name.remove_prefix(record::name_prefix.size());
  const std::size_t digits = name.find_first_not_of("0123456789");
  return digits != 0 && digits < name.size() && name[digits] == '-' && name.size() - digits == sizeof "XXXXXX";
}

// Of this user's.
template <class Visit>
void for_each_record(Visit visit) {
  DIR* folder = opendir(record::directory.data());
  if (folder == nullptr) return;
  while (const dirent* entry = readdir(folder)) {
    if (!is_record_name(entry->d_name)) continue;
    const int descriptor = openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) continue;
    if (struct stat file{}; fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == geteuid())
      visit(dirfd(folder), entry->d_name, descriptor, file);
    close(descriptor);
  }
  closedir(folder);
}

}  // namespace

void sweep_leftovers() {
  Sweep sweep;
  for_each_record([&](const auto&... record) { sweep.consider(record...); });
}

// Each has said that it is gone before it looks, so of two that exit together at least one takes itself for the last.
bool leave_record_to_peers(const Record& own) {
  const std::uint64_t world = own.ranks.communicators[0].id;
  if (world == 0 || own.settings.timeout == 0) return false;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const auto is_peer = [&](int descriptor, const struct stat& file, bool gone) {
    return examine(descriptor, file, false, [&](const Record& other) {
      return other.ranks.communicators[0].id == world &&
             (record::load(other.header.pulse.stage) == record::Stage::gone) == gone;
    });
  };
  bool some_go_on = false;
  for_each_record([&](int /*folder*/, const char* /*name*/, int descriptor, const struct stat& file) {
    some_go_on = some_go_on || (is_peer(descriptor, file, false) && !is_left_over(descriptor));
  });
  if (some_go_on) return true;
  for_each_record([&](int folder, const char* name, int descriptor, const struct stat& file) {
    if (is_peer(descriptor, file, true)) unlinkat(folder, name, 0);
  });
  return false;
}

}  // namespace cuhang::recorder
