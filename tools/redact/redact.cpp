#include "redact/redact.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>
#include <typeinfo>

#include "diagnose/stalls.hpp"
#include "dump/traits.hpp"
#include "record/settings.hpp"
#include "redact/allow_list.hpp"
#include "redact/code.hpp"
#include "redact/shapes.hpp"

namespace cuhang::redact {
namespace {

using dump::is;
using dump::is_struct;

template <class T>
std::string name_of() {
  const std::unique_ptr<char, void (*)(void*)> readable(
      abi::__cxa_demangle(typeid(T).name(), nullptr, nullptr, nullptr), std::free);
  const std::string whole = readable ? readable.get() : "";
  return whole.substr(whole.rfind(':') + 1);
}

// A kind of member that could hold text in some other way does not compile.
template <class T>
void filter(T& value, Aliases& aliases);

void filter_member(const std::string& name, std::string& text, Aliases& aliases) {
  const Rule* rule = rule_for(name);
  text = rule == nullptr ? "" : (*rule)(text, aliases);
}

void filter_member(const std::string& name, std::vector<std::string>& texts, Aliases& aliases) {
  for (std::string& text : texts) filter_member(name, text, aliases);
  std::erase(texts, "");
}

void filter_member(const std::string& /*name*/, std::map<std::string, std::string>& texts, Aliases& /*aliases*/) {
  texts.clear();
}

template <class T>
void filter_member(const std::string& name, T& member, Aliases& aliases) {
  if constexpr (std::is_same_v<T, dump::Always> || std::is_same_v<T, dump::Hexadecimal>) {
    filter_member(name, member.value, aliases);
  } else if (is_allowed(name)) {
    filter(member, aliases);
  } else {
    member = {};
  }
}

template <class T>
void filter(T& value, Aliases& aliases) {
  if constexpr (is_struct<T>) {
    static const std::string type = name_of<T>() + ".";
    fields(value, [&](const char* name, auto&& member) { filter_member(type + name, member, aliases); });
  } else if constexpr (is<T, std::optional>) {
    if (value) filter(*value, aliases);
  } else if constexpr (is<T, std::vector> || std::is_same_v<T, std::array<std::uint32_t, 3>>) {
    for (auto& element : value) filter(element, aliases);
    if constexpr (std::is_same_v<T, std::vector<dump::Argument>>)
      std::erase_if(value, [](const dump::Argument& argument) { return argument.name.empty(); });
  } else {
    static_assert(std::is_arithmetic_v<T> || std::is_enum_v<T>);
  }
}

// That a variable was set is kept. So is the position of the few switches that the rules depend on.
std::map<std::string, std::string> public_environment(const dump::Settings& settings) {
  static const Shape is_switch("CUDA_(LAUNCH_BLOCKING|MODULE_LOADING|FORCE_PTX_JIT)");
  static const Shape position("[0-9]|LAZY|EAGER");
  std::map<std::string, std::string> variables;
  for (const auto& [name, value] : settings.environment) {
    if (std::ranges::count(record::relevant_variables, name) == 0) continue;
    variables[name] = is_switch.fits(name) && position.fits(value) ? value : "redacted";
  }
  return variables;
}

// They are listed among kernels, and would otherwise be called that.
void name_host_functions(const dump::Dump& dump, Aliases& aliases) {
  for (const dump::Stream& stream : dump.streams) {
    for (const dump::Operation& operation : stream.operations) {
      if (operation.action == dump::Action::host_function && !is_api_name(operation.name))
        aliases.of_function("function", operation.name);
    }
  }
}

// The patterns would not match the aliases, so the aliases of what they matched take their place.
std::vector<std::string> ignored_aliases(const dump::Dump& dump, Aliases& aliases) {
  std::set<std::string> ignored;
  const auto consider = [&](const std::string& kernel) {
    if (diagnose::is_ignored(dump.settings, kernel)) ignored.insert((*rule_for("Operation.name"))(kernel, aliases));
  };
  for (const dump::Stream& stream : dump.streams) {
    for (const dump::Operation& operation : stream.operations) consider(operation.name);
  }
  for (const dump::Graph& graph : dump.graphs) {
    for (const dump::GraphNode& node : graph.nodes) consider(node.name);
  }
  for (std::size_t i = 0; dump.inside && i < dump.inside->kernels.size(); ++i) consider(dump.inside->kernels[i].name);
  return {ignored.begin(), ignored.end()};
}

}  // namespace

dump::Dump redacted(dump::Dump dump, Aliases& aliases) {
  name_host_functions(dump, aliases);
  auto environment = public_environment(dump.settings);
  auto ignored = ignored_aliases(dump, aliases);
  filter(dump, aliases);
  redact_code(dump.code, aliases);
  dump.settings.environment = std::move(environment);
  dump.settings.ignore_kernels = std::move(ignored);
  dump.process.command = {dump.process.name};
  dump.gaps = {"This copy is redacted: private names have aliases, and source, arguments and paths are left out."};
  return dump;
}

}  // namespace cuhang::redact
