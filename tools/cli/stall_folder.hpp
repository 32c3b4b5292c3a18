// The folder of one stall of a job, through which its processes agree without talking to each other.
//
// The first to stall makes `stallN` and is its speaker. The others put their dumps beside its own. Hidden files say
// when the stall began, that the speaker is still there, what it has found, and that a GPU core is being taken. Ages
// are taken from the file system's clock alone, since those of two hosts may differ.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace cuhang::cli {

class StallFolder {
 public:
  enum class Status { open, recovered, ended, abandoned };

  // The job's newest stall, if it is open and began during the last `age` seconds. An older one is an earlier run's.
  static std::optional<StallFolder> join(const std::filesystem::path& job, double age);

  // That one, or else a new one. Throws an Error.
  static StallFolder join_or_open(const std::filesystem::path& job, double age);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] std::uint64_t token() const { return token_; }  // Numbers come back, and tokens do not.
  [[nodiscard]] bool is_speaker() const { return is_speaker_; }

  [[nodiscard]] bool exists() const;

  // A stall whose folder is gone has recovered. One whose speaker has long been silent is abandoned.
  Status status();
  [[nodiscard]] std::string read_note() const;

  // This process is taking a GPU core, or is about to.
  void mark_core(bool is_pending);
  [[nodiscard]] bool has_pending_core() const;

  // For the speaker.
  void beat() const;
  void write_note(const std::string& text) const;
  void end() const;
  void recover() const;  // Makes room by removing the oldest recovered stalls.
  void remove() const;

 private:
  StallFolder(const std::filesystem::path& job, std::uint64_t number, bool is_speaker);

  std::filesystem::path path_;
  std::uint64_t number_;
  std::uint64_t token_;
  bool is_speaker_;
  std::filesystem::path core_mark_;
  std::filesystem::file_time_type last_beat_;
  std::chrono::steady_clock::time_point heard_at_ = std::chrono::steady_clock::now();
};

}  // namespace cuhang::cli
