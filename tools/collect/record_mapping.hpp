// Finds and maps the record of a process, live or dead.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collect/native/permissions.hpp"
#include "record/layout.hpp"

namespace cuhang::collect {

class RecordMapping {
 public:
  // Throws an Error if the descriptor is not that of a record with this layout.
  explicit RecordMapping(int descriptor, std::string path = "");

  // Nothing if the process has none.
  static std::optional<RecordMapping> of_live(pid_t pid);
  static std::optional<RecordMapping> left_by(pid_t pid);

  // This user's records of this release in shared memory, of live processes and of dead ones.
  static std::vector<RecordMapping> all_named();
  [[nodiscard]] bool is_left_over() const { return !path_.empty(); }

  // The program writes to it all the time, and may have scribbled on it.
  [[nodiscard]] record::Record& live() const { return *record_; }

  // A copy that holds still. An entry that was being written is empty in it.
  [[nodiscard]] std::unique_ptr<record::Record> copy() const;

  [[nodiscard]] bool is_own() const { return owner_.id == geteuid(); }
  [[nodiscard]] const native::User& owner() const { return owner_; }

  // A collector locks the record for as long as it runs. Only a dead process's record can be asked.
  static void claim_for_collector(int descriptor);
  [[nodiscard]] bool has_collector() const;

  // Of a dead process's record, once it has become a dump.
  void remove() const;

 private:
  struct Unmap {
    void operator()(record::Record* record) const;
  };

  std::unique_ptr<record::Record, Unmap> record_;
  std::string path_;
  native::User owner_;
};

}  // namespace cuhang::collect
