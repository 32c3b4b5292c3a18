// What a vendor asks about the machine when its driver misbehaves.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cuhang::dump {

// One of NVIDIA's devices, as the PCI bus lists it. Known even if CUDA never started.
struct Card {
  std::string pci_bus;
  std::string pci_id;    // 10de:2330.
  std::string bound_to;  // The kernel's driver for it: nvidia, nouveau, vfio-pci, or none.
};

// A line that a GPU's driver wrote to the kernel's log.
struct KernelMessage {
  double age = 0;  // In seconds, when the dump was taken.
  std::optional<int> xid;
  std::string pci_bus;
  std::string text;
};

// Where in the kernel a thread sleeps.
struct KernelStack {
  std::int64_t thread = 0;
  std::vector<std::string> functions;  // Innermost first.
};

// An entry of the error log that the CUDA driver keeps in each process.
struct DriverMessage {
  double at = 0;
  std::string text;
};

enum class Access { read, denied, absent };

struct Machine {
  std::string distribution;
  std::string board;
  std::string firmware;      // The BIOS's version, or a Jetson's L4T release.
  std::string module_build;  // open or proprietary.
  std::vector<Card> cards;
  Access kernel_log = Access::absent;
  std::vector<KernelMessage> kernel_messages;  // The newest few, oldest first.
  std::vector<KernelStack> kernel_stacks;      // Of threads in a CUDA call. Only root can read them.
  Access driver_log = Access::absent;
  std::vector<DriverMessage> driver_messages;  // The newest few, oldest first.
};

}  // namespace cuhang::dump
