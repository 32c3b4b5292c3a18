#include "recorder/record_file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "record/layout_hash.hpp"
#include "recorder/log.hpp"

namespace cuhang::recorder {
namespace {

using record::Record;

constexpr std::size_t most_leftovers = 16;

// Enough for the ranks of one machine, unless that would take over a sixteenth of shared memory.
std::size_t leftovers_to_keep() {
  struct statvfs space {};
  statvfs(record::directory.data(), &space);
  return std::clamp<std::size_t>(space.f_blocks * space.f_frsize / 16 / sizeof(Record), 1, most_leftovers);
}

// NCCL and data loaders need shared memory too, and a container may have only 64 MB.
bool shared_memory_is_plentiful() {
  struct statvfs space {};
  return statvfs(record::directory.data(), &space) == 0 && space.f_bavail * space.f_frsize >= 24 * sizeof(Record);
}

bool shows_unfinished_business(const Record& left) {
  if (left.header.layout != record::layout_hash || (left.header.is_compiler && left.settings.under_run)) return true;
  const auto has_work = [](const record::Stream& stream) { return stream.finished < stream.queued; };
  const auto is_in_call = [](const record::Thread& thread) {
    const record::Call& call = thread.calls[thread.next_call % record::calls_per_thread];
    return thread.id != 0 && call.invocation.type != 0 && call.ended_at == 0;
  };
  return std::ranges::any_of(left.streams, has_work) || std::ranges::any_of(left.threads, is_in_call);
}

bool is_worth_keeping(int descriptor, const struct stat& file) {
  if (file.st_size != sizeof(Record)) return true;
  void* mapped = mmap(nullptr, sizeof(Record), PROT_READ, MAP_SHARED, descriptor, 0);
  if (mapped == MAP_FAILED) return true;
  const bool worth = shows_unfinished_business(*static_cast<const Record*>(mapped));
  munmap(mapped, sizeof(Record));
  return worth;
}

// Removes the records of this user's dead processes, but for the newest few that ended with something pending.
class Sweep {
 public:
  explicit Sweep(int folder) : folder_(folder) {}

  void consider(const char* name) {
    const int descriptor = openat(folder_, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) return;
    struct stat file {};
    // A record is locked before it gets its size, and stays locked while its process lives.
    if (fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == geteuid() && file.st_size != 0 &&
        flock(descriptor, LOCK_SH | LOCK_NB) == 0) {
      Leftover leftover{file.st_mtim.tv_sec * record::second + file.st_mtim.tv_nsec};
      snprintf(leftover.name.data(), leftover.name.size(), "%s", name);
      Leftover& oldest = *std::ranges::min_element(kept_.begin(), kept_.begin() + count_, {}, &Leftover::made_at);
      if (leftover.made_at > oldest.made_at && is_worth_keeping(descriptor, file)) std::swap(leftover, oldest);
      if (leftover.made_at != 0) unlinkat(folder_, leftover.name.data(), 0);
    }
    close(descriptor);
  }

 private:
  struct Leftover {
    record::Nanoseconds made_at = 0;
    std::array<char, NAME_MAX + 1> name{};
  };

  int folder_;
  std::size_t count_ = leftovers_to_keep();
  std::array<Leftover, most_leftovers> kept_{};
};

bool is_record_name(std::string_view name) {
  if (name.rfind(record::name_prefix, 0) != 0) return false;
  name.remove_prefix(record::name_prefix.size());
  const std::size_t digits = name.find_first_not_of("0123456789");
  return digits != 0 && digits < name.size() && name[digits] == '-' && name.size() - digits == sizeof "XXXXXX";
}

void sweep_leftovers() {
  DIR* folder = opendir(record::directory.data());
  if (folder == nullptr) return;
  Sweep sweep(dirfd(folder));
  while (const dirent* entry = readdir(folder)) {
    if (is_record_name(entry->d_name)) sweep.consider(entry->d_name);
  }
  closedir(folder);
}

}  // namespace

Record* RecordFile::create() {
  // Going past the limit raises a signal that ends the program.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(Record)) {
    log(LogLevel::warn, "not watching this process: its file size limit is below %zu bytes", sizeof(Record));
    return nullptr;
  }
  sweep_leftovers();
  snprintf(path_.data(), path_.size(), "%s/%s%d-XXXXXX", record::directory.data(), record::name_prefix.data(),
           getpid());
  const int named = shared_memory_is_plentiful() ? mkostemp(path_.data(), O_CLOEXEC) : -1;
  if (reserve(named)) return record_;
  if (named >= 0) remove();
  path_ = {};
  if (reserve(memfd_create("cuhang-record", MFD_CLOEXEC))) return record_;
  log(LogLevel::warn, "not watching this process: no shared memory for the record: %s", strerror(errno));
  return nullptr;
}

bool RecordFile::reserve(int descriptor) {
  if (descriptor < 0) return false;
  struct stat file {};
  void* mapped = MAP_FAILED;
  if (fchmod(descriptor, 0600) == 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0 && fstat(descriptor, &file) == 0 &&
      (errno = posix_fallocate(descriptor, 0, sizeof(Record))) == 0) {
    mapped = mmap(nullptr, sizeof(Record), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  }
  if (mapped != MAP_FAILED) {
    // Above the standard streams: a program started with one of them closed must not write into the record.
    descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
    device_ = file.st_dev;
    inode_ = file.st_ino;
    record_ = static_cast<Record*>(mapped);
  }
  close(descriptor);
  return record_ != nullptr;
}

bool RecordFile::is_record(int descriptor) const {
  struct stat file {};
  return fstat(descriptor, &file) == 0 && file.st_dev == device_ && file.st_ino == inode_;
}

int RecordFile::reopen() const {
  // By name first, so that the collector does not share the lock that stands for this process's life.
  const int named = static_cast<int>(syscall(SYS_openat, AT_FDCWD, path_.data(), O_RDWR | O_NOFOLLOW));
  if (is_record(named)) return named;
  return is_record(descriptor_) ? descriptor_ : -1;
}

void RecordFile::remove() const {
  if (path_[0] != '\0') unlink(path_.data());
}

void RecordFile::abandon() {
  if (record_ == nullptr) return;
  // The forking thread may be inside a wrapper, which will still write its call's end.
  (void)mmap(record_, sizeof(Record), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  if (is_record(descriptor_)) close(descriptor_);
  *this = {};
}

}  // namespace cuhang::recorder
