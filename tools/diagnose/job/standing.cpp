#include "diagnose/job/standing.hpp"

#include <algorithm>

#include "diagnose/diagnose.hpp"
#include "diagnose/exchanges.hpp"
#include "diagnose/host_waits.hpp"
#include "diagnose/stalls.hpp"
#include "dump/lookup.hpp"

namespace cuhang::diagnose::job {
namespace {

using dump::Exchange;
using dump::Progress;

void add(Hold& hold, const std::vector<Part>& parts) {
  hold.parts.insert(hold.parts.end(), parts.begin(), parts.end());
}

class Usher {
 public:
  Usher(const dump::Dump& dump, Digest& digest) : dump_(dump), digest_(digest), waits_(dump) {
    for (const dump::Communicator& communicator : dump.communicators) digest.seats.push_back({communicator});
    for (const Root& root : waits_.all_roots()) {
      if (!root.candidates.empty() && root.candidates.front().progress == Progress::waiting) continue;
      each_open([&](Part part, const Exchange& exchange) {
        if (!carries(root, exchange)) return;
        keep_ends(carried_[root.stream], part);
        running_since_ = std::min(running_since_, exchange.queued_at);
      });
    }
    for (const auto& [stream, parts] : carried_) running_.insert(running_.end(), parts.begin(), parts.end());
  }

  void run() {
    for (Seat& seat : digest_.seats) seat.standings.resize(seat.exchanges.size());
    each_open([&](Part part, const Exchange& exchange) {
      const Standing standing = exchange.position ? on_gpu(exchange) : on_host(part, exchange);
      if (standing.stage == Stage::entered) note_wait(standing.waited);
      digest_.seats[part.seat].standings[*part.exchange] = standing;
    });
    for (std::size_t i = 0; i < digest_.seats.size(); ++i) consider_change(i);
    if (!running_.empty() || dump::has_unfinished_work(dump_)) consider_threads();
  }

 private:
  // What an aborted communicator leaves unfinished, nobody waits for.
  void each_open(auto visit) const {
    for (std::size_t seat = 0; seat < dump_.communicators.size(); ++seat) {
      const dump::Communicator& communicator = dump_.communicators[seat];
      for (std::size_t i = 0; i < communicator.exchanges.size(); ++i) {
        if (!communicator.exchanges[i].finished && communicator.membership != dump::Membership::left)
          visit(Part{seat, i}, communicator.exchanges[i]);
      }
    }
  }

  // A graph may hold hundreds of one communicator's collectives. Whoever is late for any is late for the last too.
  void keep_ends(std::vector<Part>& parts, Part part) const {
    const auto is_like = [&](const Part& other) {
      return other.seat == part.seat && !dump_.communicators[other.seat].exchanges[other.exchange.value_or(0)].peer;
    };
    if (parts.size() >= 2 && is_like(part) && std::all_of(parts.end() - 2, parts.end(), is_like)) parts.pop_back();
    parts.push_back(part);
  }

  void note_wait(double seconds) {
    if (seconds >= patience_of(dump_.settings.timeout)) digest_.waited = std::max(digest_.waited, seconds);
  }

  // A kernel that finds no room, or whose first launch has to load it, waits for the running ones.
  [[nodiscard]] bool waits_for_running_exchange(const Root& root) const {
    if (running_.empty() || root.candidates.empty()) return false;
    const dump::Operation& head = root.candidates.front();
    const bool may_be_loading = head.progress == Progress::first && head.history && head.history->finished == 0;
    return head.progress == Progress::waiting || (may_be_loading && head.queued_at >= running_since_);
  }

  void add_roots(Hold& hold, const std::vector<Root>& roots) const {
    for (const Root& root : roots) {
      if (const auto found = carried_.find(root.stream); found != carried_.end()) {
        add(hold, found->second);
      } else if (waits_for_running_exchange(root)) {
        add(hold, running_);
      } else if (root.candidates.empty() || !is_ignored(dump_.settings, root.candidates.front().name)) {
        hold.own_work = true;
      }
    }
  }

  [[nodiscard]] Standing on_gpu(const Exchange& exchange) const {
    const Blockage blockage =
        waits_.follow({*exchange.position}, std::max(exchange.queued_at, dump_.process.resumed_at));
    const dump::Stream* stream = dump::find_stream(dump_, exchange.position->stream);
    if (stream != nullptr && stream->finished >= exchange.position->sequence) return {};
    Standing standing{Stage::entered, stream == nullptr, dump_.taken_at - blockage.since};
    if (stream == nullptr) return standing;
    const auto own = std::ranges::find_if(blockage.roots, [&](const Root& root) { return carries(root, exchange); });
    if (own == blockage.roots.end() || !carried_.contains(stream)) {
      standing.stage = Stage::held;
      add_roots(standing.hold, blockage.roots);
      return standing;
    }
    standing.doubtful = std::ranges::any_of(own->candidates, [&](const dump::Operation& operation) {
      return operation.sequence < exchange.position->sequence && operation.action <= dump::Action::memory &&
             !operation.name.starts_with("nccl");
    });
    return standing;
  }

  // NCCL connects to a peer when it first needs to, and waits for it on the host.
  Standing on_host(Part part, const Exchange& exchange) {
    const dump::Thread* thread = dump::find_thread(dump_, exchange.thread);
    if (exchange.group != 0 && thread != nullptr && thread->stack && !is_inside_nccl(dump_, *thread))
      return {Stage::grouped};
    digest_.host_hold.parts.push_back(part);
    return {Stage::entered, false, dump_.taken_at - std::max(exchange.queued_at, dump_.process.resumed_at)};
  }

  // A split under way has no rank yet, and stands among its parent's collectives.
  void consider_change(std::size_t index) {
    Seat& seat = digest_.seats[index];
    if (!is_changing(seat) || !seat.rank) return;
    seat.changing_for = dump_.taken_at - std::max(seat.changed_at, dump_.process.resumed_at);
    note_wait(seat.changing_for);
    if (seat.membership == dump::Membership::joining) digest_.host_hold.parts.push_back({index});
  }

  // PyTorch's watchdog thread polls every collective, and holds nothing up by that.
  void consider_threads() {
    const dump::Thread* main = dump_.threads.empty() ? nullptr : &dump_.threads.front();
    for (const Stall& stall : assess(dump_, patience_of(dump_.settings.timeout), dump_.process.resumed_at).stalls) {
      if (stall.call != nullptr || (stall.poll != nullptr && stall.thread == main))
        add_roots(digest_.host_hold, stall.roots);
    }
    if (main != nullptr && digest_.host_hold.parts.empty() && is_inside_nccl(dump_, *main))
      add(digest_.host_hold, running_);
  }

  const dump::Dump& dump_;
  Digest& digest_;
  Waits waits_;
  std::map<const dump::Stream*, std::vector<Part>> carried_;  // By the head of each stream.
  std::vector<Part> running_;
  double running_since_ = std::numeric_limits<double>::infinity();
};

}  // namespace

void take_seats(const dump::Dump& dump, Digest& digest) { Usher(dump, digest).run(); }

}  // namespace cuhang::diagnose::job
