#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>

#include "collect/python/exports.hpp"
#include "collect/python/merge.hpp"
#include "python/build.hpp"
#include "python/site_table.hpp"

namespace cuhang::collect::python {
namespace {

using cuhang::python::Address;
using cuhang::python::SiteTable;
using cuhang::python::Support;
using Names = std::vector<std::string>;

const std::string eval = "_PyEval_EvalFrameDefault";

// A native name that starts with "inlined" is so, and a Python name that ends in "!" is an entry.
Names merged(const Names& native_names, const Names& python_names) {
  dump::Code code;
  native::CodeTable table(code);
  native::SourceLines sources(0);
  dump::Stack native;
  for (const auto& name : native_names) {
    native.push_back(table.frame({.symbol = name, .inlined = name.starts_with("inlined")}));
  }
  std::vector<PythonFrame> python;
  for (const auto& name : python_names) python.push_back({.function = name, .entry = name.ends_with('!')});
  Names names;
  for (const std::size_t frame : merge(native, python, table, sources)) names.push_back(code.frames[frame].symbol);
  return names;
}

TEST(Merge, PutsEachRunInsideItsEvaluationCall) {
  EXPECT_EQ(merged({"launch", eval, "sort", eval + ".cold", "main"}, {"a", "b!", "c!"}),
            (Names{"launch", "a", "b!", eval, "sort", "c!", eval + ".cold", "main"}));
}

TEST(Merge, KeepsInlinedFramesWithTheirCall) {
  EXPECT_EQ(merged({"launch", "inlined", eval}, {"a!"}), (Names{"launch", "a!", "inlined", eval}));
}

TEST(Merge, KeepsRunsThatFindNoCall) {
  EXPECT_EQ(merged({"launch", eval, ""}, {"a!", "b", "c!", "d!"}), (Names{"launch", "a!", eval, "", "b", "c!", "d!"}));
  EXPECT_EQ(merged({}, {"a!", "b"}), (Names{"a!", "b"}));
}

TEST(Merge, PairsAPythonStackThatWasCutShortFromTheInside) {
  EXPECT_EQ(merged({eval, eval, eval}, {"a!", "b"}), (Names{"a!", eval, "b", eval, eval}));
}

// The probe is linked with only the older kind of hash table, and the C library has the newer.
TEST(Exports, AgreeWithTheLoader) {
  const native::Memory memory(getpid());
  void* probe = dlopen(std::getenv("PROBE"), RTLD_NOW);
  ASSERT_NE(probe, nullptr);
  const auto modules = native::loaded_modules(getpid());
  for (const char* name : {"probe_take_intern_calls", "getppid"}) {
    const auto address = reinterpret_cast<Address>(dlsym(probe, name));
    const auto* module = native::find_containing(modules, address);
    ASSERT_NE(module, nullptr);
    const Exports exports(memory, *module);
    EXPECT_EQ(exports.find(name), address);
    EXPECT_EQ(exports.find("probe_take"), 0);
    EXPECT_EQ(exports.find("_Unwind_Resume"), 0) << "an import is not an export";
  }
}

Support support_of(std::uint64_t version, std::uint64_t code_size) {
  const std::array<std::uint64_t, cuhang::python::debug_offset_words> runtime{};
  const std::array<std::uint64_t, 8> code_type{0, 0, 0, reinterpret_cast<Address>("code"), code_size};
  std::map<std::string, const void*> symbols{
      {"_PyRuntime", &runtime}, {"PyCode_Type", &code_type}, {"Py_Version", &version}};
  const auto symbol = [&](const char* name) { return reinterpret_cast<Address>(symbols[name]); };
  return cuhang::python::identify(cuhang::python::OwnMemory{}, symbol).support;
}

TEST(Identify, RefusesWhatItCannotWalk) {
  EXPECT_EQ(support_of(0x030c04f0, 192), Support::supported);
  EXPECT_EQ(support_of(0x030c04f0, 200), Support::unknown_layout);
  EXPECT_EQ(support_of(0x030c00b1, 192), Support::unknown_version);
  EXPECT_EQ(support_of(0x030d00f0, 200), Support::unknown_version) << "it lacks the table of offsets";
  EXPECT_EQ(support_of(0x030f00f0, 208), Support::unknown_version);
  EXPECT_EQ(support_of(0x040c00f0, 192), Support::unknown_version);
}

TEST(SiteTable, TellsApartKeysWithOneHash) {
  const std::array<Address, 3> words{1, 2, 3};
  const std::span all(words);
  SiteTable table;
  table.add({all.first(2), 7})->site = 1;
  EXPECT_EQ(table.find({all, 7}), nullptr);
  EXPECT_EQ(table.find({all.last(2), 7}), nullptr);
  table.add({all.last(2), 7})->site = 2;
  EXPECT_EQ(table.find({all.first(2), 7})->site, 1);
  EXPECT_EQ(table.find({all.last(2), 7})->site, 2);
}

}  // namespace
}  // namespace cuhang::collect::python
