#include "collect/native/symbolizer.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <stdexcept>

#include "child.hpp"
#include "collect/native/demangle.hpp"
#include "collect/native/elf_file.hpp"
#include "collect/native/maps.hpp"
#include "collect/native/source_lines.hpp"
#include "collect/native/threads.hpp"

namespace cuhang::collect::native {
namespace {

namespace fs = std::filesystem;

constexpr const char* all_names = "plugin::hidden_wait(int) < plugin::inlined_step(int) < plugin_entry";

std::vector<Address> stack_of(const Child& child) {
  wait_until_in(child.pid(), "read");
  return snapshot_threads(child.pid()).at(0).addresses;
}

// A copy of plugin.cpp's library that a test may alter, and the addresses in it of a process that has since ended.
class Plugin : public testing::Test {
 protected:
  void install(const std::string& variant) {
    fs::remove(path);
    fs::copy_file(built(variant + ".so"), path);
  }

  void objcopy(const std::string& arguments) {
    ASSERT_EQ(std::system(("cd '" + folder.path() + "' && " OBJCOPY " " + arguments).c_str()), 0);
  }

  void split_off_debug_file() {
    objcopy("--only-keep-debug plugin.so plugin.debug");
    objcopy("--strip-all --add-gnu-debuglink=plugin.debug plugin.so");
  }

  void run() {
    addresses = stack_of(Child("in_plugin", path));
    std::erase_if(addresses, [&](const Address& address) { return address.path != path; });
  }

  std::vector<dump::Frame> frames() { return resolve_frames(0, addresses); }
  std::string names() { return names_in("plugin.so", 0, addresses); }

  void expect_full_detail() {
    ASSERT_EQ(names(), all_names);
    const auto found = frames();
    const std::array marks = {"// waits here", "// inlined call", "// outer call"};
    for (std::size_t i = 0; i < marks.size(); ++i) {
      EXPECT_TRUE(found[i].file.ends_with("/tests/native/plugin.cpp")) << found[i].file;
      EXPECT_EQ(found[i].line, line_holding(found[i].file, marks[i]));
      EXPECT_TRUE(found[i].source.ends_with(marks[i])) << found[i].source;
      EXPECT_EQ(found[i].inlined, i == 1);
    }
    EXPECT_EQ(found[1].offset, found[2].offset);
  }

  ScratchFolder folder;
  std::string path = folder.path("plugin.so");
  std::vector<Address> addresses;
};

TEST_F(Plugin, HasNamesLinesAndInlinedCalls) {
  for (const char* variant : {"plain", "dwarf4", "anonymous"}) {
    SCOPED_TRACE(variant);
    install(variant);
    run();
    EXPECT_EQ(addresses.at(0).build_id, ElfFile::open(path)->build_id());
    expect_full_detail();
  }
}

TEST_F(Plugin, NeedsNoAddressIndexAndMayBeCompressed) {
  install("plain");
  objcopy("--remove-section=.debug_aranges --compress-debug-sections=zlib plugin.so");
  run();
  expect_full_detail();
}

TEST_F(Plugin, WithoutDebugInformationHasNamesOnly) {
  install("plain");
  objcopy("--strip-debug plugin.so");
  run();
  EXPECT_EQ(names(), "plugin::hidden_wait(int) < plugin_entry");
  EXPECT_EQ(frames().at(0).file, "");
}

TEST_F(Plugin, StrippedIsNotNamedAfterTheNearestExport) {
  install("plain");
  objcopy("--strip-all plugin.so");
  run();
  EXPECT_EQ(names(), "? < plugin_entry");
}

TEST_F(Plugin, FollowsADebugLink) {
  for (const char* variant : {"plain", "anonymous"}) {
    SCOPED_TRACE(variant);
    install(variant);
    split_off_debug_file();
    run();
    expect_full_detail();
  }
}

TEST_F(Plugin, IgnoresTheDebugFileOfAnotherBuild) {
  install("plain");
  split_off_debug_file();
  run();
  fs::copy_file(built("rebuilt.so"), folder.path("plugin.debug"), fs::copy_options::overwrite_existing);
  EXPECT_EQ(names(), "? < plugin_entry");

  install("anonymous");
  split_off_debug_file();
  run();
  std::ofstream(folder.path("plugin.debug"), std::ios::app).put('x');
  EXPECT_EQ(names(), "? < plugin_entry");
}

TEST_F(Plugin, TakesNoNamesFromWhatReplacedIt) {
  install("plain");
  run();
  install("rebuilt");
  EXPECT_EQ(names(), "? < ?");
  install("plain");
  fs::resize_file(path, 1000);
  EXPECT_EQ(names(), "? < ?");
  fs::remove(path);
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_EQ(names(), "? < ?");
}

TEST_F(Plugin, ReplacedUnderALiveProcessIsReadFromItsMapping) {
  install("plain");
  const Child child("in_plugin", path);
  install("rebuilt");
  const std::string mapping = "map_files/" + loaded_modules(child.pid()).at(0).mapped_file;
  const bool privileged = static_cast<bool>(open_regular_file(proc_path(child.pid(), mapping)));
  const std::string found = names_in("plugin.so", child.pid(), stack_of(child));
  EXPECT_EQ(found, privileged ? all_names : "? < ?");
}

TEST(Symbolizer, ReadsADeletedProgram) {
  const ScratchFolder folder;
  fs::copy_file(built("native_subject"), folder.path("program"));
  const Child child("in_read", "", folder.path("program"));
  fs::remove(folder.path("program"));
  EXPECT_EQ(names_in("program", child.pid(), stack_of(child)), "await_byte < in_read < main < _start");
}

TEST(Symbolizer, KeepsAddressesThatItCannotNameOnce) {
  dump::Code code;
  CodeTable table(code);
  Symbolizer symbolizer(0, table);
  const Address generated{.offset = 0x1234};
  const Address lost{"/no/such/library.so", "abcd", 0x10};
  const std::vector<dump::Stack> expected = {{0, 1}, {}, {1}};
  EXPECT_EQ(symbolizer.resolve({{generated, lost}, {}, {lost}}), expected);
  EXPECT_EQ(symbolizer.resolve({{lost}}).at(0), expected[2]);
  EXPECT_EQ(code.modules, (std::vector<dump::Module>{{lost.path, lost.build_id}}));
  EXPECT_EQ(code.frames, (std::vector<dump::Frame>{{.offset = 0x1234}, {.module = 0, .offset = 0x10}}));
}

TEST(SourceLines, AreBoundedAndComeOnlyFromRegularFiles) {
  const ScratchFolder folder;
  const std::string start(199, 'x');
  std::ofstream(folder.path("a.cu")) << "\t first();\r\n" << start << "\u00e9 and more\nlast";
  ASSERT_EQ(mkfifo(folder.path("fifo").c_str(), 0600), 0);
  SourceLines lines(0);
  EXPECT_EQ(lines.line(folder.path("a.cu"), 1), "first();");
  EXPECT_EQ(lines.line(folder.path("a.cu"), 2), start + "...");
  EXPECT_EQ(lines.line(folder.path("a.cu"), 3), "last");
  EXPECT_EQ(lines.line(folder.path("a.cu"), 4), "");
  EXPECT_EQ(lines.line(folder.path("fifo"), 1), "");
}

TEST(Demangle, ChangesOnlyMangledNames) {
  EXPECT_EQ(demangle("_Z8attn_bwdILi128EEvPf"), "void attn_bwd<128>(float*)");
  for (const char* name : {"f", "i", "main", "_Znot", ""}) EXPECT_EQ(demangle(name), name);
}

TEST(CodeTable, HoldsEachEntryOnce) {
  dump::Code code{.modules = {{"/a", "01"}}, .stacks = {{0, 1}}};
  CodeTable table(code);
  EXPECT_EQ(table.module({"/a", "02"}), 1U);
  EXPECT_EQ(table.module({"/a", "01"}), 0U);
  EXPECT_EQ(table.frame({.symbol = "f"}), 0U);
  EXPECT_EQ(table.frame({.symbol = "f", .inlined = true}), 1U);
  EXPECT_EQ(table.frame({.symbol = "f"}), 0U);
  EXPECT_EQ(table.stack({1, 0}), 1U);
  EXPECT_EQ(table.stack({0, 1}), 0U);
  EXPECT_EQ(code.frames.size(), 2U);
}

TEST(Memory, ReadsUpToAnUnreadablePage) {
  const auto page = static_cast<std::size_t>(getpagesize());
  auto* pages = static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
  std::memset(pages + page - 3, 'x', 3);
  const auto address = reinterpret_cast<std::uint64_t>(pages + page - 3);
  const Memory memory(getpid());
  EXPECT_EQ(memory.read_string(address, 100), "xxx");
  EXPECT_FALSE(memory.read<std::uint64_t>(address));
  munmap(pages, 2 * page);
}

TEST(Linking, LeavesExceptionsWorking) {
  const auto owned = std::make_shared<int>();
  const auto fail = [&] {
    const std::vector<std::shared_ptr<int>> holders(2, owned);
    throw std::runtime_error("thrown past a destructor");
  };
  EXPECT_THROW(fail(), std::runtime_error);
  EXPECT_EQ(owned.use_count(), 1);
}

TEST(Linking, LoadsNoLibraryForStacks) {
  const auto modules = loaded_modules(getpid());
  ASSERT_FALSE(modules.empty());
  for (const LoadedModule& module : modules) {
    for (const char* name : {"/libunwind", "/libdw", "/libelf", "/libz", "/libbz2", "/liblzma"}) {
      EXPECT_EQ(module.path.find(name), std::string::npos) << module.path;
    }
  }
}

}  // namespace
}  // namespace cuhang::collect::native
