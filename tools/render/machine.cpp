#include "render/machine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "dump/lookup.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"
#include "render/phrases.hpp"

namespace cuhang::render {
namespace {

using dump::Dump;
using dump::Machine;

constexpr std::size_t most_threads = 3;

std::string joined(std::vector<std::string> parts) {
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string after(const char* lead, const std::string& text) { return text.empty() ? "" : lead + text; }

std::string versions_text(const dump::Driver& driver, const Machine& machine) {
  const std::string build = machine.module_build.empty() ? "" : " (" + machine.module_build + ")";
  return joined({driver.kernel_module.empty() ? "no kernel module in /proc/driver/nvidia"
                                              : "kernel module " + driver.kernel_module + build,
                 dump::file_name(driver.library), after("for CUDA ", driver.cuda_version)});
}

// A machine's eight GPUs are usually alike. Before CUDA has started, only the bus tells of them.
std::string gpus_text(const Dump& dump, const Machine& machine) {
  std::map<std::string, int> counts;
  for (const dump::Gpu& gpu : dump.gpus) ++counts[gpu.name];
  for (const dump::Card& card : dump.gpus.empty() ? std::span(machine.cards) : std::span<const dump::Card>())
    ++counts[fmt::format("PCI device {} (driver: {})", card.pci_id, card.bound_to)];
  std::vector<std::string> kinds;
  kinds.reserve(counts.size());
  for (const auto& [name, count] : counts) kinds.push_back(fmt::format("{} x {}", count, name));
  return joined(kinds);
}

void write_sleeper(Page& page, const dump::Thread& thread, const Machine& machine) {
  page.prose("  thread    ", fmt::format("{}: {}", thread.id, sleep_text(thread)));
  if (const auto* stack = dump::find_by(machine.kernel_stacks, &dump::KernelStack::thread, thread.id))
    page.prose(indent, fmt::format("in the kernel: {}", fmt::join(stack->functions, " < ")));
}

// Without a text, a message has been redacted.
void write_kernel_log(Page& page, const Machine& machine) {
  const char* lead = "  dmesg     ";
  for (const dump::KernelMessage& message : machine.kernel_messages) {
    const std::string text = !message.text.empty() ? message.text
                             : message.xid         ? fmt::format("Xid {} at {}", *message.xid, message.pci_bus)
                                                   : "";
    if (!text.empty())
      page.prose(std::exchange(lead, indent), fmt::format("{} ago: {}", dump::duration_text(message.age), text));
  }
}

void write_driver_log(Page& page, const Dump& dump, const Machine& machine) {
  const char* lead = "  CUDA log  ";
  std::map<std::string_view, const dump::DriverMessage*> newest;
  for (const dump::DriverMessage& message : machine.driver_messages) newest[message.text] = &message;
  for (const dump::DriverMessage& message : machine.driver_messages) {
    if (!message.text.empty() && newest[message.text] == &message)
      page.prose(std::exchange(lead, indent), fmt::format("{}: {}", ago_text(dump, message.at), message.text));
  }
}

const char* silent_driver_text(const Dump& dump, dump::Access access) {
  if (access == dump::Access::read) return "the driver has logged no error";
  return dump.driver.cuda_version.empty() ? "not read, since CUDA has not started. Set CUDA_LOG_FILE=stderr to see it"
                                          : "not read: drivers keep an error log from CUDA 12.9 on";
}

}  // namespace

std::string board_text(const Machine& machine) {
  return joined({machine.distribution, after("on ", machine.board), machine.firmware});
}

std::string silent_kernel_text(dump::Access access) {
  if (access == dump::Access::read) return "no Xid or other message from a GPU driver";
  return fmt::format("not read: {}. On the host, run: sudo dmesg | grep -E 'NVRM|nvgpu'",
                     access == dump::Access::denied ? "it needs root" : "there is no /dev/kmsg here");
}

std::string sleep_text(const dump::Thread& thread) {
  const bool is_hidden = thread.wait_channel.empty() && thread.state != "running";
  return joined({thread.state + after(" in ", thread.system_call) + after(" on ", thread.file),
                 is_hidden ? "wait channel not readable" : after("wait channel ", thread.wait_channel)});
}

void write_vendor_facts(Page& page, const Dump& dump, const dump::Verdict& verdict) {
  if (!dump.machine) return;
  const Machine& machine = *dump.machine;
  for (const dump::Waiter& waiter : std::span(verdict.waiters).first(std::min(verdict.waiters.size(), most_threads))) {
    const dump::Thread* thread = dump::find_thread(dump, waiter.thread);
    if (thread != nullptr && !thread->state.empty()) write_sleeper(page, *thread, machine);
  }
  page.prose("  versions  ", versions_text(dump.driver, machine));
  page.prose("  system    ", joined({dump.process.system, board_text(machine)}));
  page.prose("  GPUs      ", gpus_text(dump, machine));
  write_kernel_log(page, machine);
  if (machine.kernel_messages.empty()) page.prose("  dmesg     ", silent_kernel_text(machine.kernel_log));
  write_driver_log(page, dump, machine);
  if (machine.driver_messages.empty()) page.prose("  CUDA log  ", silent_driver_text(dump, machine.driver_log));
}

void write_logs(Page& page, const Dump& dump) {
  if (!dump.machine) return;
  write_kernel_log(page, *dump.machine);
  write_driver_log(page, dump, *dump.machine);
}

}  // namespace cuhang::render
