// The part of the record that says what a process exchanges with the others of its job.
#pragma once

#include <array>
#include <cstddef>

#include "record/clock.hpp"
#include "record/kinds.hpp"
#include "record/refs.hpp"

namespace cuhang::record {

inline constexpr std::size_t max_communicators = 256;
inline constexpr std::size_t max_exchanges = 1792;
inline constexpr std::size_t max_peers = 1024;
inline constexpr std::size_t finished_per_communicator = 4;

enum class Pattern : std::uint8_t {
  all_reduce,
  all_gather,
  all_to_all,
  broadcast,
  gather,
  reduce,
  reduce_scatter,
  scatter,
  split,
  send,
  receive,
};

constexpr bool has_peer(Pattern pattern) { return pattern >= Pattern::send; }

// What the ranks have to agree on. Types and reductions have NCCL's numbers. Whatever does not apply is -1.
struct Terms {
  std::uint64_t count;
  std::int32_t partner;  // The root or the peer.
  Pattern pattern;
  std::int8_t type;
  std::int16_t reduction;
};

// Exchanges are numbered within a lane: a communicator's collectives, or its sends to or receives from one peer.
constexpr bool share_lane(const Terms& one, const Terms& other) {
  return has_peer(one.pattern) ? one.pattern == other.pattern && one.partner == other.partner
                               : !has_peer(other.pattern);
}

// `replayed` stands for all that one launch of a graph adds to a lane, and their number is in `terms.count`.
enum class Course : std::uint8_t { called, launched, replayed, done };

struct Exchange {
  std::uint32_t version;
  std::uint16_t communicator;  // The slot plus one; zero in a free entry.
  Course course;
  Terms terms;
  std::uint64_t sequence;
  Position position;
  Nanoseconds queued_at;
  Ref site;
  Ref python_site;
  std::int32_t thread;
  std::uint32_t group;
};

// The content of a captured exchange's entry in the store.
struct CapturedExchange {
  Terms terms;
  std::uint32_t communicator;
  std::uint32_t group;
};

struct Peer {
  std::uint32_t communicator;  // As in Exchange.
  std::int32_t rank;
  std::uint32_t sends;
  std::uint32_t receives;
};

struct Communicator {
  std::uint64_t id;  // Zero for a free slot.
  std::uint64_t parent;
  std::uint64_t collectives;
  Nanoseconds changed_at;
  std::int32_t rank;
  std::int32_t size;  // Zero while it and the rank are unknown.
  std::int32_t thread;
  std::int32_t error;
  Ref site;
  Ref python_site;
  std::uint16_t call_type;
  Membership membership;
  std::uint8_t device;
};

// The oldest call that has returned and is being completed in the background.
struct Background {
  Nanoseconds since;      // Zero if there is none.
  Nanoseconds polled_at;  // When the program was last told that it is not done.
  std::int32_t thread;
  std::uint32_t call_type;
};

struct Ranks {
  std::uint32_t communicators_used;  // No slot from here on was ever taken.
  std::uint32_t dropped_communicators;
  Background background;
  std::array<Communicator, max_communicators> communicators;
  std::array<Peer, max_peers> peers;
  std::array<Exchange, max_exchanges> exchanges;
};

}  // namespace cuhang::record
