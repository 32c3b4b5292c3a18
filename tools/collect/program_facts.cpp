#include "collect/program_facts.hpp"

#include <set>

#include "collect/fat_binary.hpp"
#include "collect/native/demangle.hpp"
#include "collect/native/module_finder.hpp"
#include "dump/lookup.hpp"
#include "dump/owners.hpp"
#include "record/errors.hpp"

namespace cuhang::collect {
namespace {

// Before a kernel is loaded the driver cannot name it, but the stub that nvcc made for its launch does.
void name_from_stub(std::string& kernel, const dump::Code& code, std::optional<std::size_t> stack) {
  constexpr std::string_view stub = "__device_stub__Z";
  for (const std::size_t index : stack&& kernel.empty() ? code.stacks[*stack] : dump::Stack{}) {
    const std::string& symbol = code.frames[index].symbol;
    if (!symbol.starts_with(stub)) continue;
    kernel = native::demangle("_Z" + symbol.substr(stub.size(), symbol.find('(') - stub.size()));
    return;
  }
}

std::uint64_t function_address(const dump::Operation& operation) {
  for (const dump::Argument& argument : operation.arguments) {
    if (argument.name == "fn" || argument.name == "callback") return std::strtoull(argument.value.c_str(), nullptr, 16);
  }
  return 0;
}

void name_host_functions(dump::Dump& dump, pid_t pid, native::Symbolizer& symbolizer) {
  std::vector<dump::Operation*> operations;
  for (dump::Stream& stream : dump.streams) {
    for (dump::Operation& operation : stream.operations) {
      if (operation.action == dump::Action::host_function) operations.push_back(&operation);
    }
  }
  const auto modules = operations.empty() ? std::vector<native::LoadedModule>{} : native::loaded_modules(pid);
  std::vector<std::vector<native::Address>> addresses(operations.size());
  for (std::size_t i = 0; i < operations.size(); ++i) {
    const std::uint64_t address = function_address(*operations[i]);
    if (const auto* module = native::find_containing(modules, address))
      addresses[i] = {{module->path, module->build_id, address - module->bias}};
  }
  const std::vector<dump::Stack> resolved = symbolizer.resolve(addresses);
  for (std::size_t i = 0; i < operations.size(); ++i) {
    const std::string symbol = resolved[i].empty() ? "" : dump.code.frames[resolved[i].back()].symbol;
    if (!symbol.empty() && !symbol.starts_with("libcudart_static_")) operations[i]->name = symbol;
  }
}

}  // namespace

std::vector<std::string> architectures_in(std::string_view section) {
  return architectures_of(fat_binaries_in(section));
}

std::vector<std::string> architectures_on(const dump::Code& code, const dump::Stack& stack, pid_t pid) {
  const native::ModuleFinder finder(pid);
  std::set<std::size_t> seen;
  for (const std::size_t index : stack) {
    const auto module = code.frames[index].module;
    if (!module || !seen.insert(*module).second || dump::file_name(code.modules[*module].path).starts_with("libcudart"))
      continue;
    const native::ModuleFiles files = finder.find(code.modules[*module]);
    const auto found = files.binary ? fat_binaries_in(*files.binary) : std::vector<FatBinary>{};
    if (!found.empty()) return architectures_of(found);
  }
  return {};
}

void add_program_facts(dump::Dump& dump, pid_t pid, native::Symbolizer& symbolizer) {
  if (pid != 0) name_host_functions(dump, pid, symbolizer);
  for (dump::Thread& thread : dump.threads) {
    for (auto* call : {&thread.call, &thread.inner_call}) {
      if (*call && (*call)->action == dump::Action::load) name_from_stub((*call)->kernel, dump.code, thread.stack);
    }
  }
  for (dump::Failure& failure : dump.failures) {
    name_from_stub(failure.call.kernel, dump.code, failure.stack);
    if (failure.stack && record::is_unfit_code(failure.call.result.value_or(0))) {
      failure.architectures = architectures_on(dump.code, dump.code.stacks[*failure.stack], pid);
    }
  }
}

}  // namespace cuhang::collect
