#include "collect/store_view.hpp"

#include <algorithm>

#include "collect/native/files.hpp"
#include "collect/values.hpp"

namespace cuhang::collect {
namespace {

using record::Ref;

native::Address address_in(std::string_view module, std::uint32_t offset) {
  const std::string_view build_id = after(module, 1).substr(0, value_from<std::uint8_t>(module));
  return {std::string(after(module, 1 + build_id.size())),
          native::to_hex({reinterpret_cast<const std::uint8_t*>(build_id.data()), build_id.size()}), offset};
}

}  // namespace

StoreView::Entry StoreView::entry(Ref ref) const {
  std::string_view bytes = after(store_, record::granule_of(ref) * record::granule);
  const auto header = value_from<record::Entry>(bytes);
  if (ref == 0 || header.self != ref || header.links > record::most_links) return {};
  Entry found;
  for (bytes = after(bytes, sizeof header); found.links.size() < header.links; bytes = after(bytes, sizeof(Ref))) {
    found.links.push_back(value_from<Ref>(bytes));
  }
  found.content = bytes.substr(0, header.content_size);
  return found;
}

// Bounded, because damage could make a chain a ring.
std::vector<StoreView::Entry> StoreView::chain(Ref ref, std::size_t longest) const {
  std::vector<Entry> entries;
  for (Entry next = entry(ref); !next.links.empty() && entries.size() < longest;
       next = entry(entries.back().links[0])) {
    entries.push_back(std::move(next));
  }
  return entries;
}

std::vector<StoreView::Entry> StoreView::list(Ref ref) const {
  std::vector<Entry> items;
  for (const Entry& chunk : chain(ref, record::max_graph_nodes / (record::most_links - 1) + 1)) {
    for (const Ref item : std::span(chunk.links).subspan(1)) items.push_back(entry(item));
  }
  return items;
}

std::string StoreView::kernel_symbol(Ref ref) const {
  return std::string(after(entry(ref).content, sizeof(record::History)));
}

std::optional<record::History> StoreView::history(Ref ref) const {
  const std::string_view content = entry(ref).content;
  return content.empty() ? std::nullopt : std::optional(value_from<record::History>(content));
}

std::vector<std::string> StoreView::ranges(Ref ref) const {
  std::vector<std::string> labels;
  for (const Entry& range : chain(ref)) labels.emplace_back(range.content);
  std::ranges::reverse(labels);
  return labels;
}

std::vector<native::Address> StoreView::native_stack(Ref ref) const {
  std::vector<native::Address> addresses;
  for (const Entry& chunk : chain(ref)) {
    for (std::size_t i = 1; i < chunk.links.size(); ++i) {
      const auto offset = value_from<std::uint32_t>(after(chunk.content, (i - 1) * sizeof(std::uint32_t)));
      addresses.push_back(address_in(entry(chunk.links[i]).content, offset));
    }
  }
  return addresses;
}

std::vector<python::PythonFrame> StoreView::python_stack(Ref ref) const {
  std::vector<python::PythonFrame> frames;
  for (const Entry& frame : chain(ref)) {
    if (frame.links.size() != 3) break;
    const auto line = value_from<record::PythonLine>(frame.content);
    frames.push_back({text(frame.links[1]), text(frame.links[2]), line.line, line.entry != 0});
  }
  return frames;
}

}  // namespace cuhang::collect
