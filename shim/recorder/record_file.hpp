// The shared memory behind the record.
#pragma once

#include <sys/types.h>

#include <array>

#include "record/layout.hpp"

namespace cuhang::recorder {

class RecordFile {
 public:
  // Reserves and maps a zeroed record, or says why it could not and returns null.
  record::Record* create();

  // A new descriptor of the record, even if the program has closed ours. Safe between clone and exec.
  [[nodiscard]] int reopen() const;

  // Takes away its name. The memory lasts as long as someone maps it.
  void remove() const;

  // For a forked child: swaps the record for private memory and closes it.
  void abandon();

 private:
  bool reserve(int descriptor);
  [[nodiscard]] bool is_record(int descriptor) const;

  std::array<char, 64> path_{};  // Empty for a memfd.
  int descriptor_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  record::Record* record_ = nullptr;
};

}  // namespace cuhang::recorder
