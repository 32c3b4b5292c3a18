#include "dump/folders.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstring>
#include <utility>

#include "dump/error.hpp"

namespace cuhang::dump {
namespace {

namespace fs = std::filesystem;

constexpr int most_links = 40;

// A user's links in that user's own folders are followed, as shared storage is often reached by them. Root follows
// none.
bool is_planted(const struct stat& link, const struct stat& folder) {
  if (link.st_uid == geteuid() || link.st_uid == 0) return false;
  return geteuid() == 0 || link.st_uid != folder.st_uid || (folder.st_mode & S_IWOTH) != 0;
}

// A name at a time, so that nothing can change between a check and the step that it allows.
class Walk {
 public:
  explicit Walk(Folder::IfMissing if_missing) : if_missing_(if_missing) {}
  ~Walk() {
    for (const int each : {at_, next_}) close(each);
  }
  Walk(const Walk&) = delete;
  Walk& operator=(const Walk&) = delete;

  void follow(const fs::path& path) {
    for (const fs::path& name : path) {
      if (!name.empty()) enter(name);
    }
  }

  int take() { return std::exchange(at_, -1); }

 private:
  void open_next(const fs::path& name, int flags) {
    close(std::exchange(next_, -1));
    const auto opens = [&] { return (next_ = openat(at_, name.c_str(), O_PATH | O_CLOEXEC | flags)) >= 0; };
    const auto is_made = [&] { return mkdirat(at_, name.c_str(), 0777) == 0 || errno == EEXIST; };
    if (!opens() && (errno != ENOENT || if_missing_ == Folder::IfMissing::fail || !is_made() || !opens()))
      throw Error(std::strerror(errno));
  }

  void enter(const fs::path& name) {
    // Asking for a folder sets off an automounter.
    struct stat found {};
    const int folder = openat(at_, name.c_str(), O_PATH | O_CLOEXEC | O_NOFOLLOW | O_DIRECTORY);
    if (folder >= 0) return void(close(std::exchange(at_, folder)));
    open_next(name, O_NOFOLLOW);
    if (fstat(next_, &found) != 0) throw Error(std::strerror(errno));
    if (S_ISLNK(found.st_mode)) return follow_link(name, found);
    if (!S_ISDIR(found.st_mode)) throw Error(std::strerror(ENOTDIR));
    std::swap(at_, next_);
  }

  void follow_link(const fs::path& name, const struct stat& link) {
    if (struct statfs system{}; fstatfs(next_, &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
      open_next(name, O_DIRECTORY);  // Only the kernel knows where those of /proc lead.
      return std::swap(at_, next_);
    }
    if (struct stat folder{}; fstatat(at_, ".", &folder, 0) != 0 || is_planted(link, folder))
      throw Error(name.string() + " is another user's link");
    std::array<char, PATH_MAX + 1> target{};
    if (++links_ > most_links) throw Error(std::strerror(ELOOP));
    if (readlinkat(next_, "", target.data(), PATH_MAX) < 0) throw Error(std::strerror(errno));
    follow(target.data());
  }

  Folder::IfMissing if_missing_;
  int at_ = AT_FDCWD;
  int next_ = -1;
  int links_ = 0;
};

int walk_to(const fs::path& path, Folder::IfMissing if_missing) {
  Walk walk(if_missing);
  walk.follow(path.empty() ? "." : path);
  return walk.take();
}

}  // namespace

Folder::Folder(const fs::path& path, IfMissing if_missing) : descriptor_(walk_to(path, if_missing)) {}

Folder::~Folder() { close(descriptor_); }

}  // namespace cuhang::dump
