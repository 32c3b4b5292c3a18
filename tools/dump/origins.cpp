#include "dump/origins.hpp"

#include <fmt/format.h>

#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"

namespace cuhang::dump {
namespace {

// A debugger may give only a kernel's own name, without its parameters. A core has no shape for one that has ended.
bool is_launch_of(const RunningKernel& kernel, const std::string& name, const std::optional<Launch>& launch) {
  const bool has_shape = volume(kernel.launch.grid) != 0;
  if (!launch || (has_shape && (launch->grid != kernel.launch.grid || launch->block != kernel.launch.block)))
    return false;
  return name == kernel.name || (!kernel.name.ends_with(')') && bare_name(name) == bare_name(kernel.name));
}

std::optional<Origin> match(const Dump& dump, const RunningKernel& kernel, const Stream& stream,
                            const Operation& operation) {
  const Graph* graph = operation.replay ? find_graph(dump, operation.replay->graph) : nullptr;
  Origin origin{{stream.id, operation.sequence}, &operation, graph, {}};
  for (std::size_t index = 0; graph != nullptr && index < graph->nodes.size(); ++index) {
    const GraphNode& node = graph->nodes[index];
    if (!node.disabled && is_launch_of(kernel, node.name, node.launch)) origin.nodes.push_back(index);
  }
  if (origin.nodes.empty() && !is_launch_of(kernel, operation.name, operation.launch)) return std::nullopt;
  return origin;
}

}  // namespace

std::vector<Origin> origins_of(const Dump& dump, const RunningKernel& kernel) {
  std::vector<Origin> origins;
  for (const Stream& stream : dump.streams) {
    for (const Operation& operation : stream.operations) {
      if (auto origin = match(dump, kernel, stream, operation)) origins.push_back(std::move(*origin));
    }
  }
  const auto keep_if_any = [&](auto is_likely) {
    const auto is_unlikely = [&](const Origin& origin) { return !is_likely(origin.operation->progress); };
    if (!std::ranges::all_of(origins, is_unlikely)) std::erase_if(origins, is_unlikely);
  };
  // The marker after a kernel can pass although the kernel has faulted, and the markers before it may not be asked.
  keep_if_any([](Progress progress) { return progress != Progress::finished; });
  if (find_group(kernel, Activity::fault) != nullptr) return origins;
  std::erase_if(origins, [](const Origin& origin) { return origin.operation->progress == Progress::finished; });
  keep_if_any([](Progress progress) { return progress != Progress::queued && progress != Progress::waiting; });
  return origins;
}

std::string nodes_text(const Origin& origin) {
  constexpr std::size_t most_named = 4;
  std::vector<std::string> numbers;
  for (const std::size_t node : origin.nodes) {
    if (numbers.size() <= most_named) numbers.push_back(numbers.size() < most_named ? count_text(node + 1) : "...");
  }
  return fmt::format("node {} of {}", fmt::join(numbers, " or "),
                     count_text(origin.graph->nodes.size() + origin.graph->unlisted_nodes));
}

std::uint64_t volume(const std::array<std::uint32_t, 3>& extent) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(std::uint64_t{extent[0]} * extent[1], extent[2], &product) ? UINT64_MAX : product;
}

const WarpGroup* find_group(const RunningKernel& kernel, Activity activity) {
  return find_by(kernel.groups, &WarpGroup::activity, activity);
}

const WarpGroup* telling_group(const RunningKernel& kernel) {
  const auto order = [](const WarpGroup& group) {
    if (group.activity == Activity::fault) return 0;
    if (group.activity == Activity::poll) return 1;
    if (group.activity == Activity::loop) return group.moved ? 2 : 3;
    return group.activity == Activity::barrier ? 4 : 5;
  };
  return kernel.groups.empty() ? nullptr : &*std::ranges::min_element(kernel.groups, {}, order);
}

std::string place_text(const Frame& frame) {
  if (frame.line != 0) return fmt::format("{}:{}", file_name(frame.file), frame.line);
  return fmt::format("{}{}{:#x}", short_name(frame.symbol, 44), frame.symbol.empty() ? "" : "+", frame.offset);
}

}  // namespace cuhang::dump
