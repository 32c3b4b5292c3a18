#include "doctor/installation.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "collect/machine.hpp"
#include "collect/native/files.hpp"
#include "diagnose/xids.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"
#include "render/machine.hpp"

namespace cuhang::doctor {
namespace {

bool has(const Installation& installation, const char* path) {
  return access((installation.root / path).c_str(), F_OK) == 0;
}

bool is_jetson(const Installation& installation) {
  return has(installation, "sys/module/nvgpu") || has(installation, "dev/nvmap");
}

bool is_wsl(const Installation& installation) { return has(installation, "dev/dxg"); }

// "libcuda.so.580.178.04". A Jetson's, and the one under WSL, are "libcuda.so.1.1".
std::string version_in_name(const std::string& library) {
  constexpr std::string_view prefix = "libcuda.so.";
  const std::string name = dump::file_name(library);
  return name.starts_with(prefix) && name.find('.', prefix.size()) == prefix.size() + 3 ? name.substr(prefix.size())
                                                                                        : "";
}

Check missing_module(const Installation& installation) {
  const std::vector<dump::Card>& cards = installation.machine.cards;
  Check check{"kernel module", Outcome::failed};
  if (installation.cuda_started) return {check.name, Outcome::note, "not seen in /proc/driver/nvidia, yet CUDA starts"};
  if (cards.empty()) {
    check.text = "not loaded, and the PCI bus shows no NVIDIA GPU";
    check.advice = "A virtual machine needs the GPU passed through. On a Jetson: sudo modprobe nvgpu";
    return check;
  }
  const dump::Card& card = cards.front();
  const bool is_taken = card.bound_to != "none" && card.bound_to != "nvidia";
  check.text = fmt::format("not loaded, though there is a GPU at {} ({})", card.pci_bus, card.pci_id);
  check.advice = is_taken ? fmt::format("{} has taken the GPU. Blacklist that module, and reboot.", card.bound_to)
                          : "Run sudo modprobe nvidia. After a kernel upgrade see dkms status; under Secure Boot the "
                            "module must be signed.";
  return check;
}

std::vector<const char*> nodes_for(const Installation& installation) {
  if (is_wsl(installation)) return {"dxg"};
  if (!is_jetson(installation)) return {"nvidiactl", "nvidia-uvm", "nvidia[0-9]*"};
  return {"nvmap", has(installation, "dev/nvgpu") ? "nvgpu/*/ctrl" : "nvhost-ctrl-gpu"};
}

}  // namespace

Check check_kernel_module(const Installation& installation) {
  const char* name = "kernel module";
  const std::string version = collect::kernel_module_version(installation.root);
  if (is_wsl(installation)) return {name, Outcome::ok, "that of Windows, through WSL"};
  if (has(installation, "sys/module/nvgpu")) return {name, Outcome::ok, "nvgpu"};
  if (version.empty()) return missing_module(installation);
  const std::string text = fmt::format("{} ({})", version, installation.machine.module_build);
  const std::string wanted = version_in_name(installation.library);
  if (wanted.empty() || wanted == version) return {name, Outcome::ok, text};
  if (installation.cuda_started) return {name, Outcome::ok, fmt::format("{}, under a compatible library", text)};
  return {name, Outcome::failed, fmt::format("{}, but the library is {}", text, wanted),
          "Reboot after a driver upgrade, or take the other libcuda.so.1 out of LD_LIBRARY_PATH."};
}

// They are not opened, since that can block. Of the GPUs' own nodes one is enough: a scheduler bars the others.
Check check_device_nodes(const Installation& installation) {
  std::vector<std::string> usable;
  std::vector<std::string> missing;
  std::vector<std::string> closed;
  for (const char* node : nodes_for(installation)) {
    const auto paths = collect::native::matches_of(installation.root / "dev" / node);
    const auto open =
        std::ranges::find_if(paths, [](const std::string& path) { return access(path.c_str(), R_OK | W_OK) == 0; });
    if (open != paths.end()) {
      usable.push_back(*open);
    } else if (paths.empty()) {
      missing.push_back(std::string("/dev/") + node);
    } else {
      closed.push_back(paths.front());
    }
  }
  const char* name = "device nodes";
  if (missing.empty() && closed.empty()) return {name, Outcome::ok, fmt::format("{}", fmt::join(usable, ", "))};
  const std::string text = missing.empty() ? fmt::format("this user may not open {}", fmt::join(closed, ", "))
                                           : fmt::format("missing: {}", fmt::join(missing, ", "));
  if (installation.cuda_started) return {name, Outcome::note, text + ", yet CUDA starts"};
  return {name, Outcome::failed, text,
          missing.empty() ? "Join the group that owns them, usually video. Under Slurm, ask for a GPU."
          : collect::kernel_module_version(installation.root).empty() && !is_jetson(installation)
              ? ""
              : "Run sudo nvidia-modprobe -c0 -u. A container needs --gpus all, or --runtime nvidia on a Jetson."};
}

Check check_kernel_log(const dump::Machine& machine) {
  const char* name = "kernel log";
  const std::vector<dump::KernelMessage>& messages = machine.kernel_messages;
  if (messages.empty()) {
    return {name, machine.kernel_log == dump::Access::read ? Outcome::ok : Outcome::note,
            render::silent_kernel_text(machine.kernel_log)};
  }
  const auto xid =
      std::find_if(messages.rbegin(), messages.rend(), [](const auto& each) { return each.xid.has_value(); });
  const dump::KernelMessage& last = xid != messages.rend() ? *xid : messages.back();
  return {name, Outcome::note,
          fmt::format(
              "{} ago: {}", dump::duration_text(last.age),
              last.xid ? fmt::format("{} for the GPU at {}", diagnose::xid_text(*last.xid), last.pci_bus) : last.text)};
}

}  // namespace cuhang::doctor
