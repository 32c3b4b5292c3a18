// The other processes of a job that are on this host.
#pragma once

#include <sys/types.h>

#include <vector>

#include "collect/launcher.hpp"
#include "collect/record_mapping.hpp"

namespace cuhang::cli {

struct Neighbours {
  struct Mute {
    pid_t pid;
    std::optional<int> rank;
  };

  std::vector<collect::RecordMapping> live;
  std::vector<collect::RecordMapping> dead;
  std::vector<Mute> mute;  // Alive, but stopped or still without a record, so that they cannot dump themselves.

  std::size_t sharing_rank = 0;  // Where a launcher's task has started several workers.

  [[nodiscard]] std::size_t count() const { return live.size() + dead.size() + mute.size(); }
};

// What died before the process of `own` started belongs to an earlier run.
Neighbours find_neighbours(const record::Record& own, const collect::Placement& placement);

// By its launcher; else its family, if that holds all of its first communicator; else that communicator.
std::optional<collect::Placement> find_job(const record::Record& own);

std::optional<int> rank_in(const record::Record& record);

}  // namespace cuhang::cli
