#include "collect/native/symbolizer.hpp"

#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "collect/native/debug_info.hpp"
#include "collect/native/demangle.hpp"
#include "collect/native/module_finder.hpp"
#include "collect/native/source_lines.hpp"
#include "collect/native/symbol_table.hpp"

namespace cuhang::collect::native {
namespace {

// One module's files, and the frames of the offsets asked about so far.
class ModuleFrames {
 public:
  ModuleFrames(std::optional<std::size_t> index, ModuleFiles files)
      : index_(index), files_(std::move(files)), debug_info_(files_) {}

  void request(std::uint64_t offset) {
    if (!frames_.contains(offset)) requested_.insert(offset);
  }

  void resolve_requests(CodeTable& table, SourceLines& sources) {
    if (requested_.empty()) return;
    const std::vector<std::uint64_t> offsets(requested_.begin(), requested_.end());
    requested_.clear();
    const auto symbols = find_symbols(files_, offsets);
    auto chains = debug_info_.find(offsets);
    for (std::size_t i = 0; i < offsets.size(); ++i) {
      // Debug information leaves out the scope and parameters of functions with internal linkage.
      if (!symbols[i].empty()) chains[i].back().function = symbols[i];
      add_frames(offsets[i], chains[i], table, sources);
    }
  }

  [[nodiscard]] const dump::Stack& frames(std::uint64_t offset) const { return frames_.at(offset); }

 private:
  void add_frames(std::uint64_t offset, const InlineChain& chain, CodeTable& table, SourceLines& sources) {
    for (const SourcePosition& position : chain) {
      frames_[offset].push_back(table.frame({.module = index_,
                                             .offset = offset,
                                             .symbol = demangle(position.function),
                                             .file = position.file,
                                             .line = position.line,
                                             .source = sources.line(position.file, position.line, built_),
                                             .inlined = &position != &chain.back()}));
    }
  }

  std::optional<std::size_t> index_;
  ModuleFiles files_;
  DebugInfo debug_info_;
  std::optional<std::int64_t> built_ = files_.binary ? std::optional(files_.binary->times().written) : std::nullopt;
  std::set<std::uint64_t> requested_;
  std::unordered_map<std::uint64_t, dump::Stack> frames_;
};

}  // namespace

class Symbolizer::Modules {
 public:
  Modules(pid_t pid, CodeTable& table, std::int64_t began) : table_(table), finder_(pid, began), sources_(pid, began) {}

  ModuleFrames& of(const Address& address) {
    if (address.path.empty()) return outside_modules_;
    const dump::Module module{address.path, address.build_id};
    const std::size_t index = table_.module(module);
    const auto known = modules_.find(index);
    if (known != modules_.end()) return known->second;
    return modules_.try_emplace(index, index, finder_.find(module)).first->second;
  }

  void resolve_requests() {
    outside_modules_.resolve_requests(table_, sources_);
    for (auto& [index, module] : modules_) module.resolve_requests(table_, sources_);
  }

 private:
  CodeTable& table_;
  ModuleFinder finder_;
  SourceLines sources_;
  std::map<std::size_t, ModuleFrames> modules_;
  ModuleFrames outside_modules_{std::nullopt, {}};
};

Symbolizer::Symbolizer(pid_t pid, CodeTable& table, std::int64_t began)
    : modules_(std::make_unique<Modules>(pid, table, began)) {}

Symbolizer::~Symbolizer() = default;

std::vector<dump::Stack> Symbolizer::resolve(const std::vector<std::vector<Address>>& stacks) {
  for (const auto& addresses : stacks) {
    for (const Address& address : addresses) modules_->of(address).request(address.offset);
  }
  modules_->resolve_requests();
  std::vector<dump::Stack> resolved;
  for (const auto& addresses : stacks) {
    dump::Stack& stack = resolved.emplace_back();
    for (const Address& address : addresses) {
      const dump::Stack& frames = modules_->of(address).frames(address.offset);
      stack.insert(stack.end(), frames.begin(), frames.end());
    }
  }
  return resolved;
}

}  // namespace cuhang::collect::native
