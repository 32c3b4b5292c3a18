// What CUHANG_GPU_DUMP adds to a stall: one look inside the GPU, once the host's dump is on disk and has been reported.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include "dump/dump.hpp"
#include "record/layout.hpp"

namespace cuhang::cli {

class StallInside {
 public:
  StallInside(record::Record& record, pid_t pid) : record_(record), pid_(pid) {}

  // Whether `look` will take a core, now or soon.
  [[nodiscard]] bool expects_core(const dump::Dump& dump, double stuck_for) const;

  // Returns whether it has added to the dump. `is_fatal`: CUHANG_KILL_AFTER is up.
  bool look(dump::Dump& dump, const std::filesystem::path& path, bool is_fatal);

  // Returns whether the process must now end.
  [[nodiscard]] bool tell(const dump::Dump& dump, const std::filesystem::path& path, bool is_fatal) const;

  // A refreshed dump keeps what was seen, while the same launches run.
  void carry(const dump::Dump& earlier, dump::Dump& fresh) const;

 private:
  record::Record& record_;
  pid_t pid_;
  bool has_looked_ = false;
  bool has_core_ = false;
};

}  // namespace cuhang::cli
