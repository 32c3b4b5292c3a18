#include "collect/machine.hpp"

#include <filesystem>
#include <fstream>

#include "doctor/installation.hpp"
#include "doctor/program.hpp"
#include "scene.hpp"

namespace cuhang::unit {
namespace {

namespace fs = std::filesystem;
using doctor::Fit;
using doctor::Outcome;

// A folder that stands for the root of another machine.
class MachineTest : public testing::Test {
 protected:
  MachineTest() {
    std::string path = testing::TempDir() + "cuhang-machine-XXXXXX";
    root = mkdtemp(path.data());
  }
  ~MachineTest() override { fs::remove_all(root); }

  void put(const std::string& path, const std::string& text = "") const {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }

  void add_card(const std::string& bus, const char* kind, const char* bound_to) const {
    const std::string folder = "sys/bus/pci/devices/" + bus;
    put(folder + "/vendor", "0x10de\n");
    put(folder + "/device", "0x2330\n");
    put(folder + "/class", kind);
    fs::create_symlink(std::string("../../drivers/") + bound_to, root / folder / "driver");
  }

  void load_module() const {
    put("proc/driver/nvidia/version",
        "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.178.04  Release Build\n");
  }

  [[nodiscard]] doctor::Installation installation(const char* library = "", bool started = false) const {
    return {root, collect::read_machine(root), library, started};
  }

  fs::path root;
};

TEST_F(MachineTest, ServerIsDescribedWithoutAskingItsDriver) {
  put("etc/os-release", "NAME=\"Ubuntu\"\nPRETTY_NAME=\"Ubuntu 24.04.3 LTS\"\nID=ubuntu\n");
  put("sys/class/dmi/id/sys_vendor", "Supermicro\n");
  put("sys/class/dmi/id/product_name", "SYS-821GE\n");
  put("sys/class/dmi/id/bios_version", "2.1\n");
  add_card("0000:3b:00.0", "0x030200\n", "nvidia");
  add_card("0000:05:00.0", "0x068000\n", "nvidia-nvswitch");
  load_module();
  Scene scene;
  scene.enter("cuInit", Action::other);
  scene.threads[0].state = "disk sleep";
  scene.threads[0].system_call = "ioctl";
  scene.threads[0].file = "/dev/nvidiactl";
  scene.threads[0].wait_channel = "os_acquire_rwlock_write";
  scene.machine = collect::read_machine(root);
  scene.driver.kernel_module = collect::kernel_module_version(root);
  EXPECT_EQ(judge(scene), "driver_call_stuck cuInit");
  const std::string report = report_of(scene, render::Detail::brief);
  for (const char* fact :
       {"disk sleep in ioctl on /dev/nvidiactl", "os_acquire_rwlock_write", "580.178.04 (open)",
        "Ubuntu 24.04.3 LTS, on Supermicro SYS-821GE, BIOS 2.1", "1 x PCI device 10de:2330 (driver: nvidia)",
        "not read: there is no /dev/kmsg", "not read, since CUDA has not started"})
    EXPECT_TRUE(has(report, fact));
}

TEST_F(MachineTest, JetsonGoesByItsDeviceTreeAndItsOwnNodes) {
  put("sys/firmware/devicetree/base/model", std::string("NVIDIA Jetson AGX Orin Developer Kit\0", 37));
  put("etc/nv_tegra_release",
      "# R36 (release), REVISION: 4.3, GCID: 38968081, BOARD: generic\n# KERNEL_VARIANT: oot\n");
  put("sys/module/nvgpu/refcnt");
  put("dev/nvmap");
  EXPECT_EQ(installation().machine.board, "NVIDIA Jetson AGX Orin Developer Kit");
  EXPECT_EQ(installation().machine.firmware, "L4T R36.4.3");
  EXPECT_EQ(check_kernel_module(installation()).outcome, Outcome::ok);
  EXPECT_EQ(check_device_nodes(installation()).text, "missing: /dev/nvhost-ctrl-gpu");
  put("dev/nvgpu/igpu0/ctrl");
  EXPECT_EQ(check_device_nodes(installation()).outcome, Outcome::ok);
}

TEST_F(MachineTest, XidOutlastsAFloodOfOtherMessages) {
  std::string log =
      "4,1,100,-;NVRM: loading NVIDIA UNIX Open Kernel Module\n"
      "4,2,200,-;NVRM: Xid (PCI:0000:3b:00): 79, pid=41, name=app, GPU has fallen off the bus.\n"
      " DEVICE=+pci:0000:3b:00.0;NVRM: not a message\n"
      "6,3,300,-;eth0: link is up\n"
      "4,4,400,-;NVRM: Xid (0000:03:00): 14, Channel 00000001\n"
      "damaged;NVRM: Xid (\n";
  for (int i = 0; i < 50; ++i) log += "3,5,500,-;NVRM: _issueRpcAndWait: failed " + std::to_string(i) + "\n";
  put("dev/kmsg", log);
  const auto messages = collect::read_machine(root).kernel_messages;
  ASSERT_EQ(messages.size(), 10U);
  EXPECT_EQ(std::pair(messages[0].xid, messages[0].pci_bus), std::pair(std::optional(79), std::string("0000:3b:00")));
  EXPECT_EQ(std::pair(messages[1].xid, messages[1].pci_bus), std::pair(std::optional(14), std::string("0000:03:00")));
  EXPECT_TRUE(messages.back().text.ends_with("failed 49"));
}

TEST(Xids, OnlyAFaultOfThisProcessesGpuInItsLifetimeIsBlamed) {
  const auto notes_after = [](const dump::KernelMessage& message) {
    Scene scene = stuck_scene();
    scene.gpus = {{.pci_bus = "0000:3B:00.0"}};
    scene.machine = dump::Machine{.kernel_messages = {message}};
    return notes_on(scene);
  };
  EXPECT_TRUE(has(notes_after({50, 79, "0000:3b:00"}), "Xid 79 (the GPU has fallen off the bus)"));
  EXPECT_FALSE(has(notes_after({500, 79, "0000:3b:00"}), "Xid"));
  EXPECT_FALSE(has(notes_after({50, 79, "0000:5e:00"}), "Xid"));
  EXPECT_FALSE(has(notes_after({50, 31, "0000:3b:00"}), "Xid"));
}

TEST_F(MachineTest, MissingKernelModuleIsExplained) {
  EXPECT_TRUE(has(check_kernel_module(installation()).text, "no NVIDIA GPU"));
  add_card("0000:3b:00.0", "0x030000\n", "nouveau");
  EXPECT_TRUE(has(check_kernel_module(installation()).advice, "nouveau has taken the GPU"));
  EXPECT_EQ(check_kernel_module(installation("", true)).outcome, Outcome::note);
}

TEST_F(MachineTest, VersionsMustAgreeUnlessCudaStarts) {
  load_module();
  EXPECT_EQ(check_kernel_module(installation("/lib/libcuda.so.580.178.04")).outcome, Outcome::ok);
  EXPECT_EQ(check_kernel_module(installation("/lib/libcuda.so.1.1")).outcome, Outcome::ok);
  EXPECT_EQ(check_kernel_module(installation("/lib/libcuda.so.590.1", true)).outcome, Outcome::ok);
  EXPECT_EQ(check_kernel_module(installation("/lib/libcuda.so.590.1")).text,
            "580.178.04 (open), but the library is 590.1");
  put("dev/nvidiactl");
  put("dev/nvidia3");
  EXPECT_EQ(check_device_nodes(installation()).text, "missing: /dev/nvidia-uvm");
  EXPECT_TRUE(has(check_device_nodes(installation()).advice, "nvidia-modprobe"));
}

TEST(Architectures, FitAsCudaDefinesIt) {
  const auto fit = [](const collect::FatBinary& binary, unsigned gpu) { return doctor::fit_of(binary, {gpu, 12080}); };
  EXPECT_EQ(fit({{false, 80}}, 86), Fit::machine_code);
  EXPECT_EQ(fit({{false, 86}}, 80), Fit::none);
  EXPECT_EQ(fit({{false, 80}}, 90), Fit::none);
  EXPECT_EQ(fit({{false, 80}, {true, 80, "", 8, 7}}, 120), Fit::ptx);
  EXPECT_EQ(fit({{true, 90, "", 8, 7}}, 89), Fit::none);
  EXPECT_EQ(fit({{true, 80, "", 9, 0}}, 90), Fit::ptx_too_new);
  EXPECT_EQ(fit({{true, 90, "a", 8, 7}}, 100), Fit::none);
  EXPECT_EQ(fit({{false, 100, "a"}}, 103), Fit::none);
  EXPECT_EQ(fit({{false, 100, "f"}}, 103), Fit::machine_code);
  EXPECT_EQ(fit({{true, 100, "f", 8, 7}}, 120), Fit::none);
}

}  // namespace
}  // namespace cuhang::unit
