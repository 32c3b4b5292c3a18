#include "collect/machine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "collect/kernel_log.hpp"
#include "collect/native/files.hpp"
#include "collect/native/maps.hpp"
#include "collect/native/tasks.hpp"
#include "collect/reading.hpp"
#include "dump/lookup.hpp"
#include "dump/owners.hpp"

namespace cuhang::collect {
namespace {

namespace fs = std::filesystem;

// The device tree ends its strings with a zero.
std::string first_line(const fs::path& path) {
  const std::string text = native::read_proc_file(path);
  return std::string(native::trim(std::string_view(text).substr(0, std::min(text.find('\n'), text.find('\0')))));
}

std::string_view between(std::string_view text, std::string_view before, std::string_view ends) {
  const std::size_t at = text.find(before);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + before.size());
  return text.substr(0, text.find_first_of(ends));
}

std::string board_of(const fs::path& root) {
  if (std::string model = first_line(root / "sys/firmware/devicetree/base/model"); !model.empty()) return model;
  const fs::path names = root / "sys/class/dmi/id";
  return std::string(native::trim(first_line(names / "sys_vendor") + " " + first_line(names / "product_name")));
}

// A Jetson's release reads "# R36 (release), REVISION: 4.3, GCID: ...".
std::string firmware_of(const fs::path& root) {
  const std::string release = first_line(root / "etc/nv_tegra_release");
  if (!release.empty())
    return fmt::format("L4T R{}.{}", between(release, "# R", " "), between(release, "REVISION: ", ","));
  const std::string bios = first_line(root / "sys/class/dmi/id/bios_version");
  return bios.empty() ? "" : "BIOS " + bios;
}

// Class 0x03 is that of display controllers, which leaves out a card's audio and a board's bridges.
std::vector<dump::Card> cards_of(const fs::path& root) {
  std::vector<dump::Card> cards;
  for (const fs::path& device : native::entries_of(root / "sys/bus/pci/devices")) {
    if (first_line(device / "vendor") != "0x10de" || !first_line(device / "class").starts_with("0x03")) continue;
    const std::string driver = dump::file_name(native::read_link(device / "driver"));
    cards.push_back({device.filename(), fmt::format("10de:{}", between(first_line(device / "device"), "0x", "")),
                     driver.empty() ? "none" : driver});
  }
  std::ranges::sort(cards, {}, &dump::Card::pci_bus);
  return cards;
}

// Each line reads "[<0>] os_acquire_rwlock_write+0x35/0x60 [nvidia]".
std::vector<dump::KernelStack> kernel_stacks_of(const dump::Dump& dump, pid_t pid) {
  constexpr std::size_t most = 8;
  std::vector<dump::KernelStack> stacks;
  if (std::ranges::none_of(dump.threads, dump::innermost_call)) return stacks;
  for (const pid_t tid : native::list_tasks(pid)) {
    const auto status = native::read_task_status(tid);
    // What the file shows for a running thread is left over from its last interrupt.
    const bool sleeps = status && status->state != "running";
    const dump::Thread* thread = sleeps ? dump::find_thread(dump, status->own_id) : nullptr;
    if (thread == nullptr || dump::innermost_call(*thread) == nullptr || stacks.size() == most) continue;
    dump::KernelStack stack{thread->id};
    const std::string text = native::read_proc_file(native::task_path(tid, "stack"));
    for (const std::string_view line : native::split(text, '\n'))
      stack.functions.emplace_back(between(line, "] ", "+"));
    if (!stack.functions.empty()) stacks.push_back(std::move(stack));
  }
  return stacks;
}

// The record names the library only once CUDA has started. Its file's name holds the version.
std::string mapped_driver(pid_t pid) {
  for (native::Mapping& mapping : native::read_mappings(pid)) {
    if (dump::file_name(mapping.path).starts_with("libcuda.so")) return std::move(mapping.path);
  }
  return "";
}

}  // namespace

dump::Machine read_machine(const fs::path& root) {
  const std::string module = first_line(root / "proc/driver/nvidia/version");
  const bool is_open = module.find("Open Kernel Module") != std::string::npos;
  dump::Machine machine{
      .distribution = std::string(between(native::read_proc_file(root / "etc/os-release"), "PRETTY_NAME=", "\n")),
      .board = board_of(root),
      .firmware = firmware_of(root),
      .module_build = module.empty() ? ""
                      : is_open      ? "open"
                                     : "proprietary",
      .cards = cards_of(root)};
  std::erase(machine.distribution, '"');
  add_kernel_log(machine, root / "dev/kmsg");
  return machine;
}

// The first word that begins with a digit and holds a dot, as in "NVRM version: ... Module  580.178.04  Release Build".
std::string kernel_module_version(const fs::path& root) {
  const std::string text = first_line(root / "proc/driver/nvidia/version");
  for (const std::string_view word : native::split(text, ' ')) {
    if (word.find('.') != std::string_view::npos && std::isdigit(static_cast<unsigned char>(word[0])) != 0)
      return std::string(word);
  }
  return "";
}

dump::Machine read_driver_log(const record::Record& record) {
  dump::Machine machine{.driver_log = record.driver_log.is_kept != 0 ? dump::Access::read : dump::Access::absent};
  for (const record::DriverMessage& message : record.driver_log.messages) {
    const double at = to_seconds(message.at) - to_seconds(record.header.began_at);
    if (at > 0) machine.driver_messages.push_back({at, text_in(message.text)});
  }
  std::ranges::sort(machine.driver_messages, {}, &dump::DriverMessage::at);
  return machine;
}

void add_machine(dump::Dump& dump, pid_t pid) {
  dump::Machine machine = read_machine();
  if (dump.machine) {
    machine.driver_log = dump.machine->driver_log;
    machine.driver_messages = std::move(dump.machine->driver_messages);
  }
  if (pid != 0) machine.kernel_stacks = kernel_stacks_of(dump, pid);
  dump.machine = std::move(machine);
  dump.driver.kernel_module = kernel_module_version();
  if (pid != 0 && dump.driver.library.empty()) dump.driver.library = mapped_driver(pid);
}

}  // namespace cuhang::collect
