// What a stream's head may be waiting for where threads raced, beyond what the order of the record says.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "dump/dump.hpp"

namespace cuhang::diagnose {

// In seconds. A thread may lose its processor between the driver's queue and the record's list.
inline constexpr double longest_race = 1;

class Races {
 public:
  // Many heads share the same suspects, and one search is given each of them once.
  struct Taken {
    std::set<std::string> events;
    std::map<std::uint64_t, std::size_t> followers;  // By context.
  };

  struct Doubt {
    std::vector<dump::Position> positions;
    bool is_open = false;  // Even if all of those have finished.
  };

  explicit Races(const dump::Dump& dump);

  // What the driver may have put ahead of any of the stream's candidates, or of the marker that follows them.
  Doubt doubt_about(const dump::Stream& stream, const dump::Stream* legacy, Taken& taken) const;

  // The last record on each stream of the event that is among the arguments.
  [[nodiscard]] std::vector<dump::Position> records_of_event(const std::vector<dump::Argument>& arguments) const;

 private:
  // A marker on the legacy stream may have come in behind it, and would hold up every later follower. Or the legacy
  // stream has answered for it and for others together.
  struct Follower {
    double queued_at;
    dump::Position head;
  };

  void add_followers(const dump::Stream& stream, Taken& taken, Doubt& doubt) const;

  const dump::Dump& dump_;
  std::map<std::string, std::vector<dump::Position>> records_;  // By event.
  std::map<std::uint64_t, std::vector<Follower>> followers_;    // By context, oldest first.
};

}  // namespace cuhang::diagnose
