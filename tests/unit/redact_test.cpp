#include <set>

#include "dump/json.hpp"
#include "dump/owners.hpp"
#include "dump/traits.hpp"
#include "redact/shapes.hpp"
#include "scene.hpp"

namespace cuhang::unit {
namespace {

using Names = std::set<std::string>;

// Gives every list an element, every optional a value, and every text a secret of its own. Indices stay zero.
struct Planter {
  std::string before;
  std::string after;
  std::map<std::string, std::string> members = {};  // By secret.

  std::string secret_for(const std::string& member) {
    std::string secret = "hush";
    for (const char digit : std::to_string(1000 + members.size())) secret += static_cast<char>('g' + (digit - '0'));
    members[secret] = member;
    return before + secret + after;
  }

  template <class T>
  void plant(T& value, const std::string& member) {
    if constexpr (dump::is_struct<T>) {
      fields(value, [&](const char* name, auto&& inner) { plant(inner, name); });
    } else if constexpr (std::is_same_v<T, dump::Always>) {
      plant(value.value, member);
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = secret_for(member);
    } else if constexpr (dump::is<T, std::map>) {
      value = {{secret_for(member), secret_for(member)}, {"CUDA_LAUNCH_BLOCKING", secret_for(member)}};
    } else if constexpr (dump::is<T, std::optional>) {
      plant(value.emplace(), member);
    } else if constexpr (dump::is<T, std::vector>) {
      plant(value.emplace_back(), member);
    }
  }
};

dump::Dump redacted(const dump::Dump& dump) {
  redact::Aliases aliases;
  return redact::redacted(dump, aliases);
}

std::string published(const dump::Dump& dump) {
  const dump::Dump copy = redacted(dump);
  return dump::to_json(copy, diagnose::diagnose(copy));
}

// The members whose secret gets through.
Names leaks(const std::string& before, const std::string& after) {
  Names leaked;
  for (const dump::Language language : {dump::Language::native, dump::Language::python}) {
    Planter planter{before, after};
    dump::Dump dump;
    planter.plant(dump, "");
    dump.code.frames[0].language = language;
    EXPECT_GT(planter.members.size(), 100U);
    const std::string text = published(dump);
    for (const auto& [secret, member] : planter.members) {
      if (text.find(secret) != std::string::npos) leaked.insert(member);
    }
  }
  return leaked;
}

const Names chosen_by_makers = {"board", "distribution", "firmware"};

TEST(Redact, KeepsTheNameOfEveryLauncher) {
  for (const char* launcher : {"torchrun", "slurm", "mpi", "kubernetes", "parent", "nccl"}) {
    const dump::Dump copy = redacted({.job = dump::Job{.launcher = launcher}});
    EXPECT_EQ(copy.job.value_or(dump::Job()).launcher, launcher);
  }
}

TEST(Redact, LetsNoPlantedSecretThrough) {
  for (const auto& [before, after] : std::vector<std::pair<std::string, std::string>>{
           {"Top", ""},
           {"cudaGetX", ""},
           {"ncclDevKernel_", "(int*)"},
           {"/home/", "/train.py"},
           {"/dev/shm/", ""},
           {"/opt/libcublas_", ".so.13"},
           {"/usr/lib/python3.12/site-packages/", "/a.py"},
           {"/proj/lib/python3.11/", "/pricing.py"},
           {"/proj/lib/python3.11/", ".py"},
           {"/proj/lib/python3.11/queue/", ".py"},
           {"/proj/lib/python3.11/lib-dynload/", ".cpython-311-x86_64-linux-gnu.so"},
           {"std::vector<", ">::at(int)"},
           {"__device_stub__Z", "()"},
           {"0x", "!"},
           {std::string("running\0", 8), ""},
           {"running\n", ""}}) {
    EXPECT_EQ(leaks(before, after), chosen_by_makers) << before;
  }
}

// These hold the kernel's words or cuhang's own, and never the program's.
TEST(Redact, KeepsAPlainWordOnlyWhereTheProgramCannotPutOne) {
  Names expected = {"wait_channel", "system_call", "functions", "problem", "fault"};
  expected.insert(chosen_by_makers.begin(), chosen_by_makers.end());
  EXPECT_EQ(leaks("", ""), expected);
}

Scene scene_in_many_modules() {
  Scene scene = stuck_scene("void acme::price<float>(float*)");
  scene.threads[0].stack =
      scene.add_stack({{driver, "cuStreamSynchronize"},
                       {program, "libcudart_static_4d8b33a106dceb3c"},
                       {program, "cudaStreamSynchronize"},
                       {program, "std::thread::_Invoker<acme::Job>::operator()()", "/usr/include/thread", 9},
                       {program, "acme::wait()", "/home/user/wait.cu", 12},
                       {"/home/user/env/lib/python3.12/site-packages/torch/lib/libc10_cuda.so", "c10::cuda::sync()"},
                       {"", "synchronize", "/home/user/env/lib/python3.12/site-packages/torch/cuda/__init__.py", 5},
                       {"", "acme_step", "/home/user/env/lib/python3.12/site-packages/acme/step.py", 6},
                       {"", "run", "/home/user/env/lib/python3.12/threading.py", 7},
                       {"", "<module>", "/home/user/acme.py", 8}});
  scene.at({1, 1}).stack = scene.add_stack({{program, "__device_stub__ZN4acme5priceIfEEvPT_(float*)"},
                                            {program, "void acme::price<float>(float*)", "/home/user/wait.cu", 3}});
  scene.code.modules[0].build_id = "c0ffee";
  scene.code.modules[1].build_id = "decade";
  scene.code.frames[0].offset = 0x1234;
  return scene;
}

TEST(Redact, KeepsVendorFramesAndWhoseEachFrameIs) {
  const Scene scene = scene_in_many_modules();
  const dump::Dump copy = redacted(scene);
  for (const dump::Stack& stack : scene.code.stacks)
    EXPECT_EQ(dump::owners(copy.code, stack), dump::owners(scene.code, stack));
  const std::string text = published(scene);
  for (const char* kept : {"libcuda.so.580.1", "c0ffee", "0x1234", "cudaStreamSynchronize", "c10::cuda::sync()",
                           "torch/cuda/__init__.py", "python3.12/threading.py", "file_2.cu"})
    EXPECT_TRUE(has(text, kept));
  for (const char* gone : {"acme", "user", "price", "decade", "wait.cu"}) EXPECT_FALSE(has(text, gone));
}

bool keeps_symbols_of(const std::string& module) {
  Scene scene = stuck_scene();
  scene.threads[0].stack = scene.add_stack({{module, "telling_symbol"}});
  return published(scene).find("telling_symbol") != std::string::npos;
}

TEST(Redact, TellsPublicLibrariesFromNamesThatResembleThem) {
  for (const char* name : {"libm.so.6", "libc-2.31.so", "ld-linux-x86-64.so.2", "libpython3.13t.so.1.0", "python3.11",
                           "libLLVM-15.so.1", "libgomp-a34b3233.so.1", "libnvidia-compiler.so.470.1", "libnvvm.so",
                           "libnvrtc.alt.so.12", "libigc.so.1", "libamd_comgr.so.2", "ptxas-blackwell", "tileiras",
                           "python3.12/lib-dynload/_ctypes.cpython-312-x86_64-linux-gnu.so"})
    EXPECT_TRUE(keeps_symbols_of(std::string("/usr/lib/") + name)) << name;
  for (const char* name :
       {"libmt.so", "libm3.so", "libc2.so", "libdlt.so", "libm.so", "libm-3.so", "libcudat.so", "libmpi2.so"})
    EXPECT_FALSE(keeps_symbols_of(std::string("/usr/lib/") + name)) << name;
}

TEST(Redact, KeepsTheVerdictOnACompilersCrash) {
  for (const char* name : {"ptxas-blackwell", "tileiras", "cudafe++"}) {
    dump::Dump dump;
    dump.process.name = name;
    dump.process.started_by = {"nvcc (pid 9)", "acme (pid 8)", "bash (pid 7)"};
    dump.crash = {.signal = 11};
    const dump::Dump copy = redacted(dump);
    EXPECT_EQ(diagnose::diagnose(copy).summary, diagnose::diagnose(dump).summary);
    EXPECT_EQ(copy.process.started_by, (std::vector<std::string>{"nvcc (pid 9)", "program_1 (pid 8)", "bash (pid 7)"}));
  }
}

TEST(Redact, GivesOneNameOneAliasAcrossDumps) {
  redact::Aliases aliases;
  const auto culprit = [&](const char* kernel) {
    return diagnose::diagnose(redact::redacted(stuck_scene(kernel), aliases)).culprit;
  };
  EXPECT_EQ(culprit("scan(int*)"), "kernel_1");
  EXPECT_EQ(culprit("void sort<4>(int*)"), "kernel_2<1>");
  EXPECT_EQ(culprit("void sort<8>(int*)"), "kernel_2<2>");
  EXPECT_EQ(culprit("scan"), "kernel_1");
  EXPECT_EQ(culprit("sort<4>"), "kernel_2<1>");
}

TEST(Redact, TellsCallsFromNamesThatOnlyBeginLikeThem) {
  for (const char* call : {"cuMemcpyHtoDAsync_v2_ptsz", "cudaGetDeviceCount", "__cudaLaunchKernel", "ncclAllReduce"})
    EXPECT_TRUE(redact::is_api_name(call)) << call;
  for (const char* other : {"cudaPriceOption", "cuInit_acme", "cuda", "cure", ""})
    EXPECT_FALSE(redact::is_api_name(other)) << other;
}

}  // namespace
}  // namespace cuhang::unit
