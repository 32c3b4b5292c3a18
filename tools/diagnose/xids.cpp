#include "diagnose/xids.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <map>

#include "dump/quantities.hpp"

namespace cuhang::diagnose {
namespace {

// Faults of the hardware or the driver. Others, such as 13, 31 and 43, may be the doing of any program on that GPU.
const char* meaning_of(int xid) {
  static const std::map<int, const char*> meanings = {{48, "a double-bit ECC error"},
                                                      {62, "a micro-controller of the GPU has halted"},
                                                      {64, "a faulty row of memory could not be remapped"},
                                                      {74, "an NVLink error"},
                                                      {79, "the GPU has fallen off the bus"},
                                                      {94, "a contained ECC error"},
                                                      {95, "an uncontained ECC error"},
                                                      {119, "the GPU's firmware does not answer"},
                                                      {120, "an error in the GPU's firmware"},
                                                      {140, "an unrecovered ECC error"},
                                                      {154, "the GPU needs a reset or a reboot"}};
  const auto found = meanings.find(xid);
  return found == meanings.end() ? nullptr : found->second;
}

// CUDA writes 0000:3B:00.0, and the kernel 0000:3b:00. If CUDA has not started, any GPU may be what holds it up.
bool concerns(const dump::Dump& dump, const dump::KernelMessage& message) {
  if (dump.gpus.empty()) return true;
  return message.age <= dump.taken_at && std::ranges::any_of(dump.gpus, [&](const dump::Gpu& gpu) {
           return strncasecmp(gpu.pci_bus.c_str(), message.pci_bus.c_str(), message.pci_bus.size()) == 0;
         });
}

}  // namespace

std::string xid_text(int xid) {
  const char* meaning = meaning_of(xid);
  return meaning == nullptr ? fmt::format("Xid {}", xid) : fmt::format("Xid {} ({})", xid, meaning);
}

std::string recent_xid(const dump::Dump& dump) {
  if (!dump.machine) return "";
  for (const dump::KernelMessage& message : dump.machine->kernel_messages) {
    if (!message.xid || meaning_of(*message.xid) == nullptr || !concerns(dump, message)) continue;
    return fmt::format("The kernel logged {} for the GPU at {}, {} ago. Suspect the machine before the program.",
                       xid_text(*message.xid), message.pci_bus, dump::duration_text(message.age));
  }
  return "";
}

}  // namespace cuhang::diagnose
