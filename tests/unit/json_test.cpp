// Dumps as JSON and as files.
#include "dump/json.hpp"

#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "dump/error.hpp"
#include "dump/files.hpp"
#include "scene.hpp"

namespace cuhang::unit {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

// Made on an H100. Never rewrite it: users keep such files, and every later release must open them.
constexpr const char* stored_path = STORED_DUMPS "/schema1_endless_loop.json";

Json stored() { return Json::parse(std::ifstream(stored_path)); }

std::string text_of(const dump::Dump& dump) { return dump::to_json(dump, diagnose::diagnose(dump)); }

template <class Attempt>
std::string error_of(Attempt attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string error_in(const std::string& text) {
  return error_of([&] { dump::from_json(text); });
}

// With the members that the stored dump leaves out.
Scene varied_scene() {
  Scene scene;
  const auto legacy = scene.add_stream(StreamKind::legacy);
  const auto worker = scene.add_stream(StreamKind::blocking);
  const auto copier = scene.add_stream();
  const Position kernel = scene.launch(worker, "void größe<4>(int*)");
  scene.at(kernel).ranges = {"epoch", "\"step\"\n"};
  scene.at(kernel).stack = scene.add_stack({{driver, ""}, {program, "f", "a.cu", 1}, {"", "step", "train.py", 2}});
  scene.sync(scene.launch(legacy, "after()"));
  scene.poll(scene.wait_for_event(copier, scene.queue(worker, Action::event_record, "cuEventRecord")), 2, 100);
  scene.enter("cudaFree", Action::free);
  scene.threads.back().inner_call = {.name = "cuMemFree", .action = Action::free, .began_at = 2};
  scene.stream(scene.add_stream()).error = 700;
  scene.settings = {10, 20, 30, {"serve*"}, {{"CUDA_LAUNCH_BLOCKING", "0"}}};
  scene.gaps = {"No stacks."};
  scene.recovered_at = 120;
  return scene;
}

TEST(StoredDump, OpensWhole) {
  Json original = stored();
  original.erase("verdict");
  original.erase("schema_version");
  const Json before = original.flatten();
  const Json after = Json::parse(text_of(dump::load(stored_path))).flatten();
  for (const auto& item : before.items()) EXPECT_EQ(after.at(item.key()), item.value()) << item.key();
}

TEST(StoredDump, KeepsItsMeaning) {
  const dump::Dump dump = dump::load(stored_path);
  const dump::Verdict verdict = diagnose::diagnose(dump);
  EXPECT_EQ(verdict.kind, dump::Kind::kernel_stuck);
  EXPECT_EQ(verdict.culprit, "count_down");
  for (const char* part : {"endless_loop.cu:18 in main", "in cudaDeviceSynchronize", "prepare x3", "finish x5"})
    EXPECT_TRUE(has(report_of(dump), part));
}

TEST(Json, ComesBackAsItWasWritten) {
  const std::string text = text_of(varied_scene());
  const dump::Dump dump = dump::from_json(text);
  EXPECT_EQ(text_of(dump), text);
  EXPECT_EQ(report_of(dump, render::Detail::verbose), report_of(varied_scene(), render::Detail::verbose));
}

TEST(Json, KeepsEveryBitOfLargeNumbers) {
  Scene scene = stuck_scene();
  scene.counts.kernel_launches = UINT64_MAX;
  scene.stream(1).error = INT64_MAX;
  scene.code.frames.push_back({.offset = UINT64_MAX - 1});
  const dump::Dump dump = dump::from_json(text_of(scene));
  EXPECT_EQ(dump.counts.kernel_launches, UINT64_MAX);
  EXPECT_EQ(dump.streams[0].error, INT64_MAX);
  EXPECT_EQ(dump.code.frames[0].offset, UINT64_MAX - 1);
}

TEST(Json, ReadsTheLargestNumbersAsJqRoundsThem) {
  Json json = Json::parse(text_of(stuck_scene()));
  json["counts"]["kernel_launches"] = 0x1p64;
  json["streams"][0]["error"] = 0x1p63;
  const dump::Dump dump = dump::from_json(json.dump());
  EXPECT_EQ(dump.counts.kernel_launches, UINT64_MAX);
  EXPECT_EQ(dump.streams[0].error, INT64_MAX);
}

TEST(Json, ReplacesBytesThatAreNotText) {
  EXPECT_EQ(dump::from_json(text_of(stuck_scene("k\xff"))).streams[0].operations[0].name, "k\uFFFD");
}

TEST(Json, ReadsWhatOtherToolsMakeOfADump) {
  const std::string original = text_of(varied_scene());
  Json json = Json::parse(original);
  json["process"]["pid"] = 7.0;
  json["process"]["python"] = nullptr;
  json["added_later"] = {1, 2};
  json["verdict"] = "anything";
  std::string text = "\xef\xbb\xbf";
  for (const char c : json.dump(2)) text += c == '\n' ? "\r\n" : std::string(1, c);  // With its keys sorted, too.
  EXPECT_EQ(text_of(dump::from_json(text)), original);
}

TEST(Json, NamesWhatIsNoDump) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"", "the file is empty"},
      {"cuhang: app is stuck", "byte 1 is not valid JSON"},
      {"{\"a\":\"\xff\"}", "not valid JSON in UTF-8"},
      {"[1e999]", "a number that is too large"},
      {"[]", "lacks \"format\""},
      {R"({"format":"other"})", "lacks \"format\""},
      {R"({"format":"cuhang-dump"})", ".schema_version is not valid"},
      {R"({"format":"cuhang-dump","schema_version":"1"})", ".schema_version is not valid"},
      {R"({"format":"cuhang-dump","schema_version":99})", "from a newer cuhang: it has schema version 99"},
      {R"({"format":"cuhang-dump","schema_version":1})", ".process is missing"},
  };
  for (const auto& [text, message] : cases) EXPECT_TRUE(has(error_in(text), message));
}

TEST(Json, NamesTheDamagedMember) {
  const std::vector<std::tuple<const char*, Json, const char*>> cases = {
      {"/process", 1, ".process should be an object"},
      {"/threads", "none", ".threads should be an array"},
      {"/threads", nullptr, ".threads is missing"},
      {"/taken_at", "3", ".taken_at should be a number"},
      {"/threads/1/name", 1, ".threads[1].name should be a string"},
      {"/threads/0/holds_gil", 0, ".threads[0].holds_gil should be true or false"},
      {"/settings/environment", 1, ".settings.environment should be an object"},
      {"/streams/0/kind", "fast", ".streams[0].kind should be a word that this release knows"},
      {"/streams/0/queued", -1, ".streams[0].queued should be a whole number in range"},
      {"/streams/0/queued", 1.5, ".streams[0].queued should be a whole number in range"},
      {"/streams/0/queued", 2e19, ".streams[0].queued should be a whole number in range"},
      {"/streams/0/device", 1U << 31, ".streams[0].device should be a whole number in range"},
      {"/streams/0/operations/1/launch/grid", {1, 1}, ".operations[1].launch.grid should be three numbers"},
      {"/code/frames/0/offset", "0xg", ".code.frames[0].offset should be an address"},
      {"/code/frames/0/offset", "4096", ".code.frames[0].offset should be an address"},
      {"/code/frames/0/offset", "0x10000000000000000", ".code.frames[0].offset should be an address"},
      {"/code/frames/0/module", 4, ".code.modules has no entry 4"},
      {"/code/stacks/0/0", 43, ".code.frames has no entry 43"},
      {"/threads/0/stack", 8, ".code.stacks has no entry 8"},
      {"/streams/0/operations/0/stack", 8, ".code.stacks has no entry 8"},
      {"/streams/0/operations/0/sequence", 9, "the operations of stream 1 are out of order"},
  };
  for (const auto& [pointer, value, message] : cases) {
    Json json = stored();
    json[Json::json_pointer(pointer)] = value;
    EXPECT_TRUE(has(error_in(json.dump()), message));
  }
}

TEST(Json, IsCalledTruncatedWhereverItBreaksOff) {
  const std::string text = text_of(stuck_scene("größe"));
  for (std::size_t size = 1; size < text.size() - 1; ++size)
    ASSERT_TRUE(has(error_in(text.substr(0, size)), "truncated")) << size;
}

TEST(Json, MayNestOnlySoDeep) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(has(error_in(nested(dump::deepest_nesting)), "lacks \"format\""));
  EXPECT_TRUE(has(error_in(nested(dump::deepest_nesting + 1)), "nests deeper than 32 levels"));
  EXPECT_EQ(error_in(text_of(stuck_scene("\\\"" + nested(100)))), "no error");
}

// Mostly to a value of the same type, so that the reader lets it through to the later stages.
void mutate(Json& json, std::mt19937& random) {
  static const Json numbers = {0, 0, 1, 1, 2, 3, 5, 99, -1, 1e308, -1e308, UINT64_MAX};
  static const Json words = {"", "unknown", "started", "legacy", "kernel", "event_record", "sync", "\x1b[2J", "<(>"};
  const auto pick = [&](auto& all) -> auto& { return *std::next(all.begin(), random() % all.size()); };
  if (json.is_structured() && !json.empty()) {
    if (random() % 12 != 0) return mutate(pick(json), random);
    if (json.is_array() && random() % 2 == 0) return json.push_back(Json(pick(json)));
    json.erase(std::next(json.begin(), random() % json.size()));
  } else if (json.is_number() || json.is_string()) {
    json = pick(json.is_number() ? numbers : words);
  }
}

TEST(MutatedDumps, AreRefusedOrReported) {
  const std::array seeds = {stored(), Json::parse(text_of(varied_scene()))};
  const std::array parts = {"streams", "streams", "streams", "threads", "threads", "code", "settings", "taken_at"};
  std::mt19937 random(1);
  int reported = 0;
  for (int round = 0; round < 600; ++round) {
    Json json = seeds[round % 6 == 0 ? 0 : 1];
    for (unsigned count = 1 + random() % 6; count > 0; --count) mutate(json[parts[random() % parts.size()]], random);
    try {
      const dump::Dump dump = dump::from_json(json.dump());
      ASSERT_TRUE(is_plain_text(report_of(dump) + report_of(dump, render::Detail::verbose))) << json;
      ++reported;
    } catch (const Error& error) {
      ASSERT_TRUE(has(error.what(), "the dump is damaged"));
    }
  }
  EXPECT_GT(reported, 200);
}

struct Files : testing::Test {
  Files() { fs::create_directories(folder / "job"); }
  ~Files() override { fs::remove_all(folder); }

  const fs::path folder = fs::path(testing::TempDir()) / ("cuhang-unit-" + std::to_string(getpid()));
  const fs::path path = folder / "job/dump.json";
};

TEST_F(Files, AreSavedForTheirOwnerAlone) {
  dump::save(path, stuck_scene(), {});
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(dump::load(path).process.name, "app");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "job"), {}), 1);
}

TEST_F(Files, AreNotSavedThroughALinkOrWithoutAFolder) {
  fs::create_symlink(folder / "target", path);
  EXPECT_TRUE(has(error_of([&] { dump::save(path, {}, {}); }), "it is a link"));
  EXPECT_FALSE(fs::exists(folder / "target"));
  EXPECT_TRUE(has(error_of([&] { dump::save(folder / "none/dump.json", {}, {}); }), "No such file"));
}

TEST_F(Files, ThatCannotBeLoadedAreNamed) {
  const auto error = [&] { return error_of([&] { dump::load(path); }); };
  EXPECT_EQ(error(), path.string() + ": No such file or directory");
  std::ofstream(path) << "{";
  fs::resize_file(path, dump::largest_dump + 1);
  EXPECT_EQ(error(), path.string() + ": it is larger than 64 MB, the limit for a dump");
}

TEST_F(Files, AreListedNewestFirst) {
  for (const char* name : {"old.json", "job/dump.json", ".hidden.json", "notes.txt"}) std::ofstream(folder / name) << 1;
  fs::last_write_time(folder / "old.json", fs::last_write_time(path) - std::chrono::hours(1));
  EXPECT_EQ(dump::list(folder), (std::vector{path, folder / "old.json"}));
}

}  // namespace
}  // namespace cuhang::unit
