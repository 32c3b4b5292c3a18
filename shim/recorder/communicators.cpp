#include "recorder/communicators.hpp"

#include <sys/uio.h>

#include <cerrno>

namespace cuhang::recorder {
namespace {

using record::Course;
using record::Exchange;
using record::Membership;
using record::store;

// The program's variable may be gone by the time that a call in the background is seen to have ended.
gpu::Handle peek(void* out) {
  gpu::Handle handle = nullptr;
  const iovec to{&handle, sizeof handle};
  const iovec from{out, sizeof handle};
  const int saved_errno = errno;
  process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  errno = saved_errno;
  return handle;
}

std::uint64_t peer_key(std::uint64_t slot, std::int32_t rank) { return slot << 32 | static_cast<std::uint32_t>(rank); }

void rewrite(Exchange& entry, Exchange value) {
  const record::Rewrite rewriting(entry.version);
  value.version = entry.version;
  entry = value;
}

}  // namespace

// A handle that is made in the background can be used before anything has told of it.
Communicators::Slot Communicators::find(gpu::Handle handle) {
  if (const Slot slot = by_handle_.find(key_of(handle)); slot != 0 || record::load(shared_.background.since) == 0)
    return slot;
  const Locked locked(lock_);
  for (const Open& open : open_) {
    if (Known& known = known_[open.slot]; open.thread == 0 && known.out != nullptr && peek(known.out) == handle) {
      known.out = nullptr;
      by_handle_.set(key_of(known.handle = handle), open.slot);
    }
  }
  return by_handle_.find(key_of(handle));
}

std::uint32_t Communicators::count_use(std::uint64_t key) {
  const Locked locked(lock_);
  const std::uint32_t before = uses_.find(key);
  uses_.set(key, before + 1);
  return before;
}

// A fresh one, or else that of the communicator that ended first.
Communicators::Slot Communicators::take_slot(const Locked& /*locked*/) {
  if (shared_.communicators_used < record::max_communicators) return record::add(shared_.communicators_used, 1);
  const auto* oldest = std::ranges::min_element(shared_.communicators, {}, [](const record::Communicator& each) {
    return std::pair(each.membership != Membership::left, each.changed_at);
  });
  if (oldest->membership != Membership::left) return 0;
  const auto slot = static_cast<Slot>(oldest - shared_.communicators.data() + 1);
  if (by_handle_.find(key_of(known_[slot].handle)) == slot) by_handle_.take(key_of(known_[slot].handle));
  open_.erase_if([&](const Open& open) { return open.slot == slot; });
  for (Exchange& exchange : shared_.exchanges) {
    if (exchange.communicator == slot) rewrite(exchange, {});
  }
  for (record::Peer& peer : shared_.peers) {
    if (peer.communicator == slot) peers_.take(peer_key(slot, std::exchange(peer, {}).rank));
  }
  return slot;
}

void Communicators::change(const Locked& /*locked*/, Slot slot, Membership membership, const Caller& caller) {
  record::Communicator& shared = (*this)[slot];
  shared.thread = caller.thread;
  shared.site = caller.site.native;
  shared.python_site = caller.site.python;
  shared.call_type = caller.call_type;
  shared.changed_at = record::roughly_now();
  store(shared.membership, membership);
  open_.push({.slot = slot, .thread = caller.thread, .since = shared.changed_at});
}

Communicators::Slot Communicators::join(const Joining& joining, const Caller& caller) {
  const Locked locked(lock_);
  const Slot slot = take_slot(locked);
  if (slot == 0) {
    record::add(shared_.dropped_communicators, 1);
    return 0;
  }
  known_[slot] = {.out = joining.out, .library = joining.library, .parent = joining.parent};
  (*this)[slot] = {.parent = joining.parent == 0 ? 0 : (*this)[joining.parent].id,
                   .rank = joining.rank,
                   .size = joining.size,
                   .device = static_cast<std::uint8_t>(joining.device)};
  change(locked, slot, Membership::joining, caller);
  store(awaits_handles_, true);
  store((*this)[slot].id, joining.id | 1);
  return slot;
}

// Whatever was under way in the background ends with the communicator, or is waited for by this call.
void Communicators::leave(Slot slot, const Caller& caller) {
  settle_background(slot, 0);
  change(Locked(lock_), slot, Membership::leaving, caller);
}

// Returns the new count, or zero if the record has no room for the peer.
std::uint64_t Communicators::advance_lane(const Locked& /*locked*/, Slot slot, const record::Terms& terms,
                                          std::int64_t count) {
  if (!record::has_peer(terms.pattern)) return (*this)[slot].collectives += count;
  record::Peer* peer = peers_.find(peer_key(slot, terms.partner));
  if (peer == nullptr) {
    peer = std::ranges::find(shared_.peers, 0U, &record::Peer::communicator);
    if (peer == shared_.peers.end() || !peers_.set(peer_key(slot, terms.partner), peer)) return 0;
    *peer = {slot, terms.partner};
  }
  return (terms.pattern == record::Pattern::send ? peer->sends : peer->receives) += count;
}

bool Communicators::is_expendable(std::size_t index) const {
  const Exchange& exchange = shared_.exchanges[index];
  if (exchange.communicator == 0) return true;
  const record::Position at = exchange.position;
  const bool finished = exchange.course == Course::done ||
                        (at.stream != 0 && record::load(record_.streams[at.stream - 1].finished) >= at.sequence);
  return finished && known_[exchange.communicator].listed - listed_as_[index] >= record::finished_per_communicator;
}

// With no room the newest gives way: the oldest unfinished ones are those that explain a hang.
Exchange* Communicators::list(const Locked& /*locked*/, Exchange exchange) {
  exchange.queued_at = record::roughly_now();
  if (exchange.sequence == 0 || exchange.queued_at < crowded_until_) return nullptr;
  for (std::size_t tried = 0; tried < record::max_exchanges; ++tried) {
    const std::size_t index = std::exchange(cursor_, (cursor_ + 1) % record::max_exchanges);
    if (!is_expendable(index)) continue;
    listed_as_[index] = ++known_[exchange.communicator].listed;
    rewrite(shared_.exchanges[index], exchange);
    return &shared_.exchanges[index];
  }
  crowded_until_ = exchange.queued_at + record::millisecond;
  return nullptr;
}

void Communicators::open(Slot slot, const record::Terms& terms, const Stream* stream, const Caller& caller) {
  const Locked locked(lock_);
  Exchange* entry = list(locked, {.communicator = slot,
                                  .terms = terms,
                                  .sequence = advance_lane(locked, slot, terms, 1),
                                  .site = caller.site.native,
                                  .python_site = caller.site.python,
                                  .thread = caller.thread,
                                  .group = caller.group});
  open_.push({slot, true, caller.thread, terms, entry, stream, stream == nullptr ? 0 : stream->queued(),
              record::roughly_now()});
}

void Communicators::replay(std::span<const record::CapturedExchange> lanes, record::Position position,
                           std::int32_t thread) {
  const Locked locked(lock_);
  for (const record::CapturedExchange& lane : lanes) {
    const auto slot = static_cast<Slot>(lane.communicator);
    list(locked, {.communicator = slot,
                  .course = Course::replayed,
                  .terms = lane.terms,
                  .sequence = advance_lane(locked, slot, lane.terms, static_cast<std::int64_t>(lane.terms.count)),
                  .position = position,
                  .thread = thread});
  }
}

// A group's kernel goes to one of its streams, and the others are made to wait for it.
void Communicators::settle_exchange(const Locked& locked, const Open& open, bool launched) {
  if (!launched) advance_lane(locked, open.slot, open.terms, -1);
  if (open.entry == nullptr) return;
  Exchange settled = launched ? *open.entry : Exchange{};
  const std::uint64_t queued = open.stream == nullptr ? 0 : open.stream->queued();
  settled.course = queued == open.queued_before ? Course::done : Course::launched;
  if (launched && settled.course == Course::launched) {
    const std::uint64_t work = record::load(open.stream->last_work);
    settled.position = open.stream->position(work > open.queued_before ? work : queued);
  }
  rewrite(*open.entry, settled);
}

void Communicators::learn_handle(const Locked& /*locked*/, Slot slot) {
  Known& known = known_[slot];
  if (known.out == nullptr) return;
  // Its own thread is still in the call, or at the end of the group, so the variable is there.
  known.handle = *static_cast<gpu::Handle*>(std::exchange(known.out, nullptr));
  by_handle_.set(key_of(known.handle), slot);
}

void Communicators::settle_membership(const Locked& /*locked*/, Slot slot, int error) {
  record::Communicator& shared = (*this)[slot];
  Known& known = known_[slot];
  if (void* out = std::exchange(known.out, nullptr); out != nullptr && error == 0)
    by_handle_.set(key_of(known.handle = peek(out)), slot);
  const bool joined = shared.membership == Membership::joining && error == 0;
  store(shared.membership, joined ? Membership::member : Membership::left);
  if (!joined || shared.size != 0 || known.handle == nullptr) known.library = nullptr;
  if (known.library != nullptr) record::add(unranked_, 1);
}

void Communicators::note_background(const Locked& /*locked*/) {
  const Open* oldest = std::ranges::find(open_, 0, &Open::thread);
  store(shared_.background.since, oldest == open_.end() ? 0 : oldest->since);
}

template <class Predicate>
void Communicators::settle_where(int error, bool launched, Predicate chosen) {
  const Locked locked(lock_);
  open_.erase_if([&](const Open& open) {
    if (!chosen(open)) return false;
    if (error != 0) (*this)[open.slot].error = error;
    if (!open.is_exchange && open.thread != 0 && error == 0) learn_handle(locked, open.slot);
    open.is_exchange ? settle_exchange(locked, open, launched) : settle_membership(locked, open.slot, error);
    return true;
  });
  note_background(locked);
}

void Communicators::settle(std::int32_t thread, int error, bool launched) {
  settle_where(error, launched, [&](const Open& open) { return open.thread == thread; });
}

void Communicators::learn_handles(std::int32_t thread) {
  if (!record::load(awaits_handles_)) return;
  const Locked locked(lock_);
  bool more = false;
  for (const Open& open : open_) {
    if (open.is_exchange || known_[open.slot].parent != 0) continue;
    if (open.thread == thread) learn_handle(locked, open.slot);
    more = more || known_[open.slot].out != nullptr;
  }
  store(awaits_handles_, more);
}

void Communicators::leave_to_background(std::int32_t thread, std::uint16_t call_type) {
  const Locked locked(lock_);
  if (shared_.background.since == 0) shared_.background = {0, 0, thread, call_type};
  for (Open& open : open_) {
    if (open.thread == thread) open.thread = 0;
  }
  note_background(locked);
}

// A split is over when either the parent or the child says so.
void Communicators::settle_background(Slot slot, int error) {
  if (error != 0) store((*this)[slot].error, error);
  if (record::load(shared_.background.since) == 0) return;
  const Slot splitting = (*this)[slot].membership == Membership::joining ? known_[slot].parent : 0;
  settle_where(error, error == 0, [&](const Open& open) {
    const bool is_child = known_[open.slot].parent == slot && (*this)[open.slot].membership == Membership::joining;
    return open.thread == 0 && (open.slot == slot || open.slot == splitting || is_child);
  });
}

std::optional<Communicators::Unranked> Communicators::take_unranked() {
  if (record::load(unranked_) == 0) return std::nullopt;
  const Locked locked(lock_);
  for (Slot slot = 1, last = shared_.communicators_used; slot <= last; ++slot) {
    if (Known& known = known_[slot]; known.library != nullptr && (*this)[slot].membership == Membership::member)
      return Unranked{slot, known.handle, std::exchange(known.library, nullptr)};
  }
  store(unranked_, 0);
  return std::nullopt;
}

}  // namespace cuhang::recorder
