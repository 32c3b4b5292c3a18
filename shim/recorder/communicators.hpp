// Keeps the record's communicators, and the exchanges on them.
//
// A call may return before its work is launched: in a group that happens at the group's end, and on a communicator that
// does not block, in the background. So an exchange or a change of membership is first open, and later settled.
#pragma once

#include "recorder/sites.hpp"
#include "recorder/stream.hpp"
#include "recorder/vector.hpp"

namespace cuhang::recorder {

class Communicators {
 public:
  using Slot = std::uint16_t;  // From 1. Zero is none.

  struct Caller {
    std::int32_t thread;
    std::uint16_t call_type;
    std::uint32_t group;
    Site site;
  };

  struct Joining {
    std::uint64_t id;
    Slot parent;
    int rank;
    int size;  // Zero if unknown.
    int device;
    void* out;            // Where the library will store the handle.
    const void* library;  // An address in it.
  };

  // A member whose rank only the library knows.
  struct Unranked {
    Slot slot;
    gpu::Handle handle;
    const void* library;
  };

  explicit Communicators(record::Record& record) : record_(record), shared_(record.ranks) {}

  Slot find(gpu::Handle handle);
  record::Communicator& operator[](Slot slot) { return shared_.communicators[slot - 1]; }

  // How many times it has been given that key before.
  std::uint32_t count_use(std::uint64_t key);

  Slot join(const Joining& joining, const Caller& caller);
  void leave(Slot slot, const Caller& caller);
  void open(Slot slot, const record::Terms& terms, const Stream* stream, const Caller& caller);

  // A call has returned. All but a split store their handle at once, in a variable that may not outlast a group.
  void learn_handles(std::int32_t thread);

  // The thread's outermost call has returned, with an error or zero. With `launched` false its exchanges did not count.
  void settle(std::int32_t thread, int error, bool launched);
  void leave_to_background(std::int32_t thread, std::uint16_t call_type);
  void settle_background(Slot slot, int error);

  std::optional<Unranked> take_unranked();

  void replay(std::span<const record::CapturedExchange> lanes, record::Position position, std::int32_t thread);

 private:
  struct Known {
    gpu::Handle handle;
    void* out;
    const void* library;  // Until the rank has been asked for.
    Slot parent;
    std::uint32_t listed;
  };

  struct Open {
    Slot slot;
    bool is_exchange;
    std::int32_t thread;  // Zero once it is left to the background.
    record::Terms terms;
    record::Exchange* entry;
    const Stream* stream;
    std::uint64_t queued_before;
    record::Nanoseconds since;
  };

  Slot take_slot(const Locked& locked);
  void change(const Locked& locked, Slot slot, record::Membership membership, const Caller& caller);
  void learn_handle(const Locked& locked, Slot slot);
  std::uint64_t advance_lane(const Locked& locked, Slot slot, const record::Terms& terms, std::int64_t count);
  record::Exchange* list(const Locked& locked, record::Exchange exchange);
  [[nodiscard]] bool is_expendable(std::size_t index) const;
  void settle_exchange(const Locked& locked, const Open& open, bool launched);
  void settle_membership(const Locked& locked, Slot slot, int error);
  template <class Predicate>
  void settle_where(int error, bool launched, Predicate chosen);
  void note_background(const Locked& locked);

  record::Record& record_;
  record::Ranks& shared_;
  SpinLock lock_;
  HandleMap<Slot> by_handle_;
  HandleMap<record::Peer*> peers_;
  HandleMap<std::uint32_t> uses_;
  Vector<Open> open_;
  std::uint32_t unranked_ = 0;
  bool awaits_handles_ = false;
  std::size_t cursor_ = 0;
  record::Nanoseconds crowded_until_ = 0;
  std::array<Known, record::max_communicators + 1> known_{};
  std::array<std::uint32_t, record::max_exchanges> listed_as_{};  // Its communicator's `listed` at that time.
};

}  // namespace cuhang::recorder
