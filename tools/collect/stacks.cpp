#include "collect/stacks.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "collect/compilations.hpp"
#include "collect/errand.hpp"
#include "collect/program_facts.hpp"
#include "collect/python/merge.hpp"
#include "collect/survey.hpp"
#include "dump/error.hpp"
#include "dump/json.hpp"
#include "dump/lookup.hpp"

namespace cuhang::collect {
namespace {

using namespace std::chrono_literals;

constexpr auto soon = 400ms;
constexpr auto deadline = 20s;

// The shim knows a module by the name it was loaded under, which is often a link. /proc gives the file's own.
void follow_links(std::vector<RawSite>& sites) {
  std::map<std::string, std::string> files;
  for (RawSite& site : sites) {
    for (native::Address& address : site.native) {
      const auto [file, added] = files.try_emplace(address.path, address.path);
      std::error_code gone;
      if (added && std::filesystem::exists(address.path, gone))
        file->second = std::filesystem::canonical(address.path, gone);
      address.path = file->second;
    }
  }
}

void add_stacks(Reading& reading, pid_t pid) {
  dump::Dump& dump = reading.dump;
  // The process chooses the names of the files that are read from here on.
  if (!native::open_files_as(pid != 0 ? native::user_of(pid) : reading.owner))
    throw Error("root could not give up its rights in order to read another user's files");
  follow_links(reading.sites);
  Survey survey(dump, pid);
  for (const dump::Thread& thread : dump.threads) {
    if (thread.stack) survey.fall_back_on(thread.id, reading.sites[*thread.stack].native);
  }

  std::vector<std::vector<native::Address>> addresses = survey.addresses();
  const auto first_site = std::ssize(addresses);
  for (const RawSite& site : reading.sites) addresses.push_back(site.native);
  std::map<std::int64_t, std::optional<std::size_t>> call_sites;
  for (dump::Thread& thread : dump.threads) call_sites[thread.id] = std::exchange(thread.stack, std::nullopt);
  dump.code = {};
  native::CodeTable table(dump.code);
  native::SourceLines sources(pid, reading.began_since_epoch);
  native::Symbolizer symbolizer(pid, table, reading.began_since_epoch);
  const std::vector<dump::Stack> resolved = symbolizer.resolve(addresses);
  survey.write(dump, {symbolizer, table, sources});
  auto next = resolved.begin() + first_site;
  const auto intern_next = [&](const std::vector<python::PythonFrame>& frames) {
    const dump::Stack stack = python::merge(*next++, frames, table, sources);
    return stack.empty() ? std::nullopt : std::optional(table.stack(stack));
  };

  std::vector<std::optional<std::size_t>> site_stacks;
  site_stacks.reserve(reading.sites.size());
  for (const RawSite& site : reading.sites) site_stacks.push_back(intern_next(site.python));
  dump::for_each_site(dump, [&](std::optional<std::size_t>& stack) { stack = stack ? site_stacks[*stack] : stack; });
  for (dump::Thread& thread : dump.threads) {
    const auto site = call_sites[thread.id];
    if (thread.stack || !site) continue;
    thread.stack = site_stacks[*site];
    thread.stack_method = "record";
  }
  add_compilations(dump, pid, {symbolizer, table, sources});
  add_program_facts(dump, pid, symbolizer);
}

dump::Dump lacking_stacks(dump::Dump dump, const std::string& why) {
  dump.gaps.push_back("There are no stacks: " + why + ".");
  return dump;
}

}  // namespace

dump::Dump with_stacks(Reading reading, pid_t pid, const std::function<void(const dump::Dump&)>& meanwhile) {
  try {
    Errand errand([&] {
      add_stacks(reading, pid);
      return dump::to_json(reading.dump, {});
    });
    if (!errand.wait(soon) && meanwhile) meanwhile(lacking_stacks(reading.dump, "they were still being collected"));
    if (!errand.wait(deadline)) throw Error(fmt::format("collecting them took over {} s", deadline.count()));
    return dump::from_json(errand.result());
  } catch (const Error& error) {
    return lacking_stacks(std::move(reading.dump), error.what());
  }
}

}  // namespace cuhang::collect
