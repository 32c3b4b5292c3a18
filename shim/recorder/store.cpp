#include "recorder/store.hpp"

#include <algorithm>
#include <cstring>

namespace cuhang::recorder {
namespace {

using record::Entry;
using record::load;

std::size_t granules_of(const Entry& entry) {
  return (sizeof(Entry) + entry.links * sizeof(Ref) + entry.content_size + record::granule - 1) / record::granule;
}

Ref* links_of(Entry& entry) { return reinterpret_cast<Ref*>(&entry + 1); }
std::byte* content_of(Entry& entry) { return reinterpret_cast<std::byte*>(links_of(entry) + entry.links); }

}  // namespace

Ref Store::intern(std::span<const Ref> links, std::size_t blank, std::span<const std::byte> content) {
  const Entry shape{0, static_cast<std::uint16_t>(blank + content.size()), static_cast<std::uint16_t>(links.size())};
  const std::uint64_t hash = hash_into(hash_into(blank + 1, std::as_bytes(links)), content) | 1;
  const Locked locked(lock_);
  if (const Ref known = by_hash_.find(hash).ref; holds(known)) {
    Entry& same = entry(known);
    if (same.content_size == shape.content_size && std::ranges::equal(links, std::span(links_of(same), same.links)) &&
        std::equal(content.begin(), content.end(), content_of(same) + blank)) {
      return known;
    }
  }
  Ref ref = allocate(locked, granules_of(shape));
  if (ref == 0 && start_over(locked)) {
    for (const Ref link : links) keep(link);
    ref = allocate(locked, granules_of(shape));
  }
  if (ref == 0) {
    record::add(record_.header.counts.dropped_names, 1);
    return 0;
  }
  Entry& made = entry(ref);
  record::put(made, shape);
  std::atomic_thread_fence(std::memory_order_release);
  std::ranges::copy(links, links_of(made));
  std::ranges::copy(content, std::fill_n(content_of(made), blank, std::byte{}));
  record::store(made.self, ref);
  by_hash_.set(hash, {ref, blank != 0});
  if (blank != 0) kernel_granules_ += granules_of(shape);
  return ref;
}

void Store::pin(Ref ref, int change) {
  const Locked locked(lock_);
  const int count = pins_.find(ref).count + change;
  count > 0 ? void(pins_.set(ref, {ref, count})) : void(pins_.take(ref));
}

Ref Store::allocate(const Locked& /*locked*/, std::size_t granules) {
  for (std::size_t free = 0; cursor_ < record::store_granules;) {
    free = kept_[cursor_++] ? 0 : free + 1;
    if (free < granules) continue;
    serial_ = serial_ % 0xffff + 1;
    return Ref{serial_} << 16 | static_cast<Ref>(cursor_ - granules);
  }
  return 0;
}

bool Store::start_over(const Locked& /*locked*/) {
  if (record::roughly_now() < crowded_until_) return false;
  kept_.reset();
  // Kernels stay, with their histories, unless they are what fills the store.
  const bool kernels_stay = kernel_granules_ < record::store_granules / 2;
  by_hash_.erase_if([&](const Known& known) {
    if (known.is_kernel && kernels_stay) keep(known.ref);
    return !known.is_kernel || !kernels_stay;
  });
  if (!kernels_stay) kernel_granules_ = 0;
  if (!kernels_stay) record::store(record_.header.counts.histories_lost, 1);
  // Their owners go on writing meanwhile.
  const auto keep_each = [&](const auto&... refs) { (keep(record::peek(refs)), ...); };
  for (const record::Operation& operation : record_.operations) {
    const record::Position position = record::peek(operation.position);
    if (position.stream == 0) continue;
    if (position.sequence + record::finished_per_stream <= load(record_.streams[position.stream - 1].finished))
      continue;
    keep_each(operation.invocation.kernel, operation.site, operation.python_site, operation.range, operation.graph);
  }
  for (const record::Thread& thread : std::span(record_.threads).first(load(record_.header.threads_used))) {
    keep_each(thread.range, thread.site, thread.python_site, thread.inner.invocation.kernel);
    for (const record::Call& call : thread.calls) keep_each(call.invocation.kernel);
  }
  for (const record::Stream& stream : record_.streams) keep_each(stream.name);
  for (const record::Capture& capture : record_.captures)
    keep_each(capture.site, capture.python_site, capture.last_kernel, capture.launched_outside);
  for (const record::Failure& failure : record_.failures)
    keep_each(failure.invocation.kernel, failure.site, failure.python_site);
  for (const record::Communicator& communicator : record_.ranks.communicators)
    keep_each(communicator.site, communicator.python_site);
  for (const record::Exchange& exchange : record_.ranks.exchanges) keep_each(exchange.site, exchange.python_site);
  pins_.erase_if([&](const Pins& pins) {
    keep(pins.ref);
    return false;
  });
  keep_each(record_.header.last_python_site);
  // With hardly anything to gain, every new name would pay for this search again.
  if (kept_.count() > record::store_granules * 7 / 8)
    crowded_until_ = record::roughly_now() + 100 * record::millisecond;
  cursor_ = 0;
  record::add(epoch_, 1);
  return true;
}

// The first link is the only one that chains, so following it in a loop bounds the recursion.
void Store::keep(Ref ref) {
  while (holds(ref) && !kept_[record::granule_of(ref)]) {
    Entry& kept = entry(ref);
    const std::size_t end = std::min(record::granule_of(ref) + granules_of(kept), record::store_granules);
    for (std::size_t i = record::granule_of(ref); i < end; ++i) kept_[i] = true;
    for (std::size_t i = 1; i < kept.links; ++i) keep(links_of(kept)[i]);
    ref = kept.links == 0 ? 0 : links_of(kept)[0];
  }
}

}  // namespace cuhang::recorder
