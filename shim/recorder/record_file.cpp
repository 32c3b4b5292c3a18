#include "recorder/record_file.hpp"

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

#include "record/core_trigger.hpp"
#include "recorder/leftovers.hpp"
#include "recorder/log.hpp"

namespace cuhang::recorder {
namespace {

using record::Record;

// NCCL and data loaders need shared memory too, and a container may have only 64 MB.
bool shared_memory_is_plentiful() {
  struct statvfs space {};
  return statvfs(record::directory.data(), &space) == 0 && space.f_bavail * space.f_frsize >= 24 * sizeof(Record);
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
  if (record_ != nullptr) record::remove_trigger(record_->core);
  if (path_[0] != '\0') unlink(path_.data());
}

void RecordFile::abandon() {
  if (record_ == nullptr) return;
  // The forking thread may be inside a wrapper, which will still write its call's end.
  // NOLINTNEXTLINE(bugprone-unused-return-value): if it fails, there is nothing else to do.
  (void)mmap(record_, sizeof(Record), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  if (is_record(descriptor_)) close(descriptor_);
  *this = {};
}

}  // namespace cuhang::recorder
