// Follows a wait through streams, events and the legacy stream's implicit order to the work that holds it up.
#pragma once

#include <algorithm>
#include <limits>
#include <map>
#include <span>
#include <vector>

#include "diagnose/races.hpp"
#include "dump/dump.hpp"

namespace cuhang::diagnose {

// The head of a stream that waits for no other stream.
struct Root {
  const dump::Stream* stream;
  std::span<const dump::Operation> candidates;  // One, unless markers cannot tell. None if the record dropped them.
  std::vector<const dump::Stream*> path;        // The streams that wait on the way to it, the awaited one first.
  // The exchange that it carries out, for which other ranks may be to blame. Never one inside a graph.
  const dump::Communicator* communicator = nullptr;
  const dump::Exchange* exchange = nullptr;
  bool in_doubt = false;  // Threads raced, and it or its marker may be waiting for another stream after all.
};

// It has nothing of its own to be stuck at, but only event records and waits for them.
bool only_orders(const Root& root);

inline bool waits_for(const std::vector<Root>& roots, const Root& root) {
  return std::ranges::find(roots, root.stream, &Root::stream) != roots.end();
}

// Nothing has answered for its head. Work that could not be marked looks like this, also long after it has finished.
bool is_mute(const dump::Stream& stream);

struct Blockage {
  std::vector<Root> roots;   // Oldest first.
  std::uint64_t unseen = 0;  // The longest stretch of awaited operations through which no marker would show progress.
  double since = 0;          // Nothing that is waited for has finished since then,
  double confirmed_at = std::numeric_limits<double>::infinity();  // as far as is known until then.
  double answered_at = std::numeric_limits<double>::infinity();   // The same, leaving out the mute streams.
};

class Waits {
 public:
  explicit Waits(const dump::Dump& dump);

  [[nodiscard]] Blockage follow(std::vector<dump::Position> awaited, double since) const;

  // Of all unfinished work.
  [[nodiscard]] std::vector<Root> all_roots() const;

  // The heads that may be what really holds up a root that is in doubt.
  [[nodiscard]] std::vector<Root> rivals_of(const Root& root) const;

  // What a call on the stream waits for. The legacy stream and those that follow it wait for each other's earlier
  // work, though a sync of the latter does not.
  [[nodiscard]] std::vector<dump::Position> awaited_on(dump::Position end, double time, bool queues) const;

  // By what was noted as it began.
  [[nodiscard]] std::vector<dump::Position> awaited_by(const dump::Call& call) const;

  // The work of other threads that may have reached the driver before a sync or copy did, though it was noted later.
  [[nodiscard]] std::vector<dump::Position> overtakers_of(const dump::Call& call) const;

  // The work that had been queued by then, in one context or in all.
  [[nodiscard]] std::vector<dump::Position> queued_by(double time, std::optional<std::uint64_t> context) const;

 private:
  struct Search {
    Blockage blockage;
    Races::Taken taken;
  };

  [[nodiscard]] const dump::Stream* legacy_of(const dump::Stream& stream) const;
  [[nodiscard]] const dump::Stream* stream(std::uint64_t id) const;
  [[nodiscard]] bool is_unfinished(dump::Position position) const;
  [[nodiscard]] std::vector<dump::Position> dependencies(const dump::Stream& stream,
                                                         const dump::Operation& operation) const;
  // Returns what the head waits for, may wait for or has waited for.
  std::vector<dump::Position> visit_head(const dump::Stream& stream, Search& search) const;

  const dump::Dump& dump_;
  Races races_;
  std::map<std::uint64_t, const dump::Stream*> by_id_;
  std::map<std::uint64_t, const dump::Stream*> legacy_by_context_;
};

}  // namespace cuhang::diagnose
