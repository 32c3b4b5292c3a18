#include "collect/kernel_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "collect/native/files.hpp"
#include "record/clock.hpp"

namespace cuhang::collect {
namespace {

constexpr std::size_t most_of_a_kind = 8;
constexpr std::size_t most_bytes = std::size_t{32} << 20;

// The device gives one message for each read. EPIPE says that the next one has been overwritten meanwhile.
std::string drain(const native::Descriptor& log) {
  std::string text;
  std::array<char, 8192> block;
  for (ssize_t size = 1; (size > 0 || (size < 0 && errno == EPIPE)) && text.size() < most_bytes;) {
    size = read(log.get(), block.data(), block.size());
    if (size > 0) text.append(block.data(), size);
  }
  return text;
}

bool is_about_gpu(std::string_view text) {
  const auto holds = [&](std::string_view word) { return text.find(word) != std::string_view::npos; };
  constexpr std::array routine = {"NVRM: loading", "Loaded the UVM driver", "Persistence mode is deprecated"};
  return std::ranges::any_of(std::array{"NVRM:", "nvgpu:", "nvidia-uvm:", "nvidia_uvm:", "gk20a "}, holds) &&
         std::ranges::none_of(routine, holds);
}

// "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT". A line that begins with a blank belongs to the one before it.
std::optional<dump::KernelMessage> parse_message(std::string_view line, double now) {
  const std::size_t end = line.find(';');
  if (end == std::string_view::npos || line[0] == ' ' || !is_about_gpu(line.substr(end))) return std::nullopt;
  const auto heading = native::split(line.substr(0, end), ',');
  const auto time = heading.size() < 3 ? std::nullopt : native::parse_number(heading[2], 10);
  if (!time) return std::nullopt;
  dump::KernelMessage message{.age = std::max(0.0, now - static_cast<double>(*time) / 1e6),
                              .text = std::string(line.substr(end + 1))};
  // "NVRM: Xid (PCI:0000:3b:00): 79, pid=4121, name=python3, GPU has fallen off the bus."
  std::array<char, 32> bus{};
  int xid = 0;
  // NOLINTNEXTLINE(cert-err34-c)
  if (std::sscanf(message.text.c_str(), "NVRM: Xid (%31[^)]): %5d", bus.data(), &xid) == 2) {
    message.xid = xid;
    message.pci_bus = bus.data() + (std::string_view(bus.data()).starts_with("PCI:") ? 4 : 0);
  }
  return message;
}

}  // namespace

// Other lines can be so many that they would push out the Xid that caused them, so each kind has its own room.
void add_kernel_log(dump::Machine& machine, const std::string& path) {
  const native::Descriptor log(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  machine.kernel_log = log ? dump::Access::read : errno == ENOENT ? dump::Access::absent : dump::Access::denied;
  if (!log) return;
  const std::string text = drain(log);
  const auto lines = native::split(text, '\n');
  const double now = static_cast<double>(record::now()) / 1e9;
  std::array<std::size_t, 2> counts{};
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    auto message = parse_message(*line, now);
    if (message && counts.at(message->xid ? 1 : 0)++ < most_of_a_kind)
      machine.kernel_messages.push_back(std::move(*message));
  }
  std::ranges::reverse(machine.kernel_messages);
}

}  // namespace cuhang::collect
