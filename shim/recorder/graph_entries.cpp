#include "recorder/graph_entries.hpp"

namespace cuhang::recorder {
namespace {

template <class T>
Ref intern_value(Store& store, std::initializer_list<Ref> links, const T& value) {
  return store.intern(links, std::as_bytes(std::span(&value, 1)));
}

Ref intern_item(Store& store, const GraphNode& node) { return intern_value(store, {node.name}, node.facts); }

Ref intern_item(Store& store, const CapturedExchange& exchange) {
  return intern_value(store, {exchange.site.native, exchange.site.python}, exchange.facts);
}

// From the back, so that the chain reads forwards.
template <class T>
Ref intern_list(Store& store, const Vector<T>& items) {
  std::array<Ref, record::most_links> links{};
  for (std::size_t end = items.size(), count = 0; end != 0; end -= count) {
    count = std::min(end, links.size() - 1);
    for (std::size_t i = 0; i < count; ++i) links[1 + i] = intern_item(store, items[end - count + i]);
    links[0] = store.intern(std::span(links).first(1 + count), {});
  }
  return links[0];
}

}  // namespace

void pin(Store& store, Site site, int change) {
  store.pin(site.native, change);
  store.pin(site.python, change);
}

void pin(Store& store, const Captured& captured, int change) {
  pin(store, captured.site, change);
  for (const CapturedExchange& exchange : captured.exchanges) pin(store, exchange.site, change);
}

void pin(Store& store, const GraphNodes& nodes, int change) {
  for (const GraphNode& node : nodes.listed) store.pin(node.name, change);
}

// If the store starts over halfway through, what was interned before that is about to be overwritten.
Ref intern(Store& store, Edition& edition) {
  for (int attempt = 0; attempt < 2 && edition.epoch != store.epoch(); ++attempt) {
    edition.epoch = store.epoch();
    const Captured& origin = edition.origin;
    edition.published = intern_value(store,
                                     {intern_list(store, edition.nodes.listed), intern_list(store, origin.exchanges),
                                      origin.site.native, origin.site.python},
                                     record::Graph{edition.nodes.unlisted, edition.captured ? 1U : 0U});
  }
  return edition.epoch == store.epoch() ? edition.published : 0;
}

}  // namespace cuhang::recorder
