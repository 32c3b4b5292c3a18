// Who waits for whom. A meeting is a collective, a message, a set-up or a teardown in which some rank has long waited.
#pragma once

#include "diagnose/job/roll.hpp"

namespace cuhang::diagnose::job {

struct Attendee : Member {
  const dump::Exchange* exchange = nullptr;  // Null if it has not queued it, and in a set-up or teardown.
  const Standing* standing = nullptr;
};

// Why a rank is late, from the surest cause to the least sure.
enum class Excuse {
  gone,       // It is dead or stopped.
  own_work,   // Its own GPU work, or a CUDA call, is stuck.
  elsewhere,  // Its host is doing something else.
  obliged,    // The same, but it may be waiting for other ranks there.
  held,       // It is in another meeting.
};

struct Meeting;

struct Latecomer : Attendee {
  Excuse excuse = Excuse::elsewhere;
  std::vector<const Meeting*> held_by;
};

struct Meeting {
  const Table* table = nullptr;
  std::vector<Attendee> waiters;  // Never empty.
  std::vector<Latecomer> late;
  Processes through;        // Those for which it has finished.
  std::size_t unknown = 0;  // How many of its ranks left no dump.
  double waited = 0;
};

class Meetings {
 public:
  explicit Meetings(const Roll& roll);

  // In each communicator the earliest comes first.
  [[nodiscard]] const std::vector<const Meeting*>& all() const { return all_; }

 private:
  enum class Kind { joining, collective, message, leaving };

  struct Key {
    std::string_view communicator;
    Kind kind;
    std::uint64_t sequence = 0;
    int sender = 0;
    int receiver = 0;

    [[nodiscard]] auto tied() const { return std::tie(communicator, kind, sequence, sender, receiver); }
    bool operator<(const Key& other) const { return tied() < other.tied(); }
  };

  static Key key_of(const Digest& process, Part part);
  void open_meetings(bool teardowns);
  void call_roll(const Key& key, Meeting& meeting) const;
  void call_member(const Key& key, const Member& member, Meeting& meeting) const;
  void call_outsiders(Meeting& meeting) const;
  [[nodiscard]] Latecomer excuse(const Attendee& attendee, const Hold& hold) const;

  const Roll& roll_;
  std::map<Key, Meeting> meetings_;
  std::vector<const Meeting*> all_;
};

// For a process that is known not to be in an exchange.
Excuse excuse_of(const Roll& roll, const Digest& process);

template <class Attendees>
Processes processes_of(const Attendees& attendees) {
  Processes processes;
  for (const Member& member : attendees) processes.push_back(member.process);
  return processes;
}

}  // namespace cuhang::diagnose::job
