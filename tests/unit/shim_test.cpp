// The shim's settings and containers, and its record as the collector reads it.
#include <random>
#include <set>
#include <thread>
#include <unordered_map>

#include "collect/reading.hpp"
#include "collect/store_view.hpp"
#include "dump/json.hpp"
#include "record/settings.hpp"
#include "recorder/gate.hpp"
#include "recorder/store.hpp"
#include "scene.hpp"

namespace cuhang::unit {
namespace {

namespace gate = recorder::gate;
using record::millisecond;
using record::Ref;
using record::second;

std::string complaints;

record::Settings settings_from(std::vector<const char*> environment, bool on_terminal = false) {
  record::Settings settings;
  complaints.clear();
  environment.push_back(nullptr);
  record::read_settings(settings, {environment.data(), "/job", on_terminal},
                        [](const char* line) { (complaints += line) += '\n'; });
  return settings;
}

TEST(Duration, IsReadAsPeopleTypeIt) {
  const std::vector<std::pair<const char*, record::Nanoseconds>> cases = {
      {"30", 30'000},   {"1.5s", 1500},   {".5", 500},         {"2.", 2000},         {"500ms", 500},
      {"500 MS", 500},  {"5m", 300'000},  {"5 min", 300'000},  {"1 Hour", 3600'000}, {" 30\t", 30'000},
      {"30\r", 30'000}, {"'30'", 30'000}, {"\"2 s\"\r", 2000}, {"010", 10'000},      {"0", 0},
      {"0.0ms", 0},     {"never", 0},     {"OFF", 0},
  };
  for (const auto& [text, time] : cases) EXPECT_EQ(record::parse_duration(text), time * millisecond) << text;
}

TEST(Duration, IsNeverGuessed) {
  for (const char* text : {"", "s", ".", "1,5", "1,000", "1 000", "1.2.3", "-5", "1e3", "0x10", "5 parsecs", "1m30s",
                           "1:30", "\"5", "nan"})
    EXPECT_EQ(record::parse_duration(text), std::nullopt) << text;
}

TEST(Duration, NeitherOverflowsNorRoundsToNever) {
  EXPECT_EQ(record::parse_duration(std::string(400, '9') + "h"), 1'000'000'000 * second);
  EXPECT_EQ(record::parse_duration("0.0000000000001"), 1);
}

TEST(Settings, HaveDefaultsThatEmptyValuesKeep) {
  const record::Settings settings = settings_from({"CUHANG_TIMEOUT=", "CUHANG_DIR=\"\"", "CUHANG_LOG", "CUHANGER=1"});
  EXPECT_EQ(settings.timeout, 60 * second);
  EXPECT_EQ(settings.kill_after, 0);
  EXPECT_EQ(settings.log_level, record::LogLevel::warn);
  EXPECT_STREQ(settings.directory.data(), "/job/cuhang-dumps");
  EXPECT_EQ(complaints, "");
  EXPECT_EQ(settings_from({}, true).timeout, 5 * second);
}

TEST(Settings, AreReadAsAnEnvFileLeavesThem) {
  const record::Settings settings =
      settings_from({"CUHANG_TIMEOUT= 2m\r", "CUHANG_LOG='Debug'", "CUHANG_IGNORE_KERNELS=\"a*, b\"\r"});
  EXPECT_EQ(settings.timeout, 120 * second);
  EXPECT_EQ(settings.log_level, record::LogLevel::debug);
  EXPECT_STREQ(settings.ignore_kernels.data(), "a*, b");
  EXPECT_EQ(complaints, "");
}

TEST(Settings, ResolveTheDirectory) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"CUHANG_DIR=/a=b", "/a=b"},    {"CUHANG_DIR=./out", "/job/out"},   {"CUHANG_DIR='my dumps'\r", "/job/my dumps"},
      {"CUHANG_DIR=~", "/home/user"}, {"CUHANG_DIR=~/d", "/home/user/d"}, {"CUHANG_DIR=~d", "/job/~d"},
  };
  for (const auto& [variable, path] : cases)
    EXPECT_STREQ(settings_from({variable, "HOME=/home/user"}).directory.data(), path);
}

TEST(Settings, ThatAreBadGetOneLineAndTheDefault) {
  EXPECT_EQ(settings_from({"CUHANG_TIMEOUT=1,5"}).timeout, 60 * second);
  EXPECT_EQ(complaints, "CUHANG_TIMEOUT=\"1,5\" is ignored: expected a time such as 30, 1.5s, 500ms or 5m\n");
  EXPECT_EQ(settings_from({"CUHANG_LOG=\x1b[0m\nloud"}).log_level, record::LogLevel::warn);
  EXPECT_EQ(complaints, "CUHANG_LOG=\"?[0m?loud\" is ignored: expected debug, info, warn, error or off\n");
  const std::string endless = "CUHANG_DIR=/" + std::string(4095, 'd');
  EXPECT_STREQ(settings_from({endless.c_str()}).directory.data(), "/job/cuhang-dumps");
  EXPECT_TRUE(has(complaints, "expected a path shorter than 4096 bytes\n"));
}

TEST(Settings, ThatAreMisspeltGetTheRightSuggestion) {
  const std::vector<std::pair<const char*, std::string>> cases = {
      {"CUHANG_TIMOUT=1", "TIMEOUT"},       {"cuhang_timeout=1", "TIMEOUT"},
      {"CUHANG_TIMEOUT =1", "TIMEOUT"},     {"CUHANG_TIMEOUT_SECONDS=1", "TIMEOUT"},
      {"CUHANG_KILL=1", "KILL_AFTER"},      {"cuhang_kill=1", "KILL_AFTER"},
      {"CUHANG_KILLAFTER=1", "KILL_AFTER"}, {"CUHANG_IGNORE=1", "IGNORE_KERNELS"},
      {"CUHANG_DIRECTORY=1", "DIR"},        {"CUHANG_DUMP_DIR=1", "DIR"},
      {"CUHANG_OUTPUT_DIR=1", "DIR"},       {"CUHANG_LOG_LEVEL=1", "LOG"},
  };
  for (const auto& [variable, meant] : cases) {
    EXPECT_EQ(settings_from({variable}).timeout, 60 * second);
    EXPECT_TRUE(has(complaints, "is not a setting and is ignored; the nearest one is CUHANG_" + meant + "\n"));
  }
}

TEST(Settings, ReportAStallBeforeTheyKill) {
  EXPECT_EQ(settings_from({"CUHANG_KILL_AFTER=20"}).timeout, 20 * second);
  EXPECT_EQ(settings_from({"CUHANG_KILL_AFTER=5m"}).timeout, 60 * second);
  EXPECT_EQ(settings_from({"CUHANG_KILL_AFTER=20", "CUHANG_TIMEOUT=0"}).timeout, 0);
  EXPECT_TRUE(has(complaints, "CUHANG_KILL_AFTER has no effect"));
}

TEST(HandleMap, AgreesWithTheStandardMap) {
  recorder::HandleMap<std::uint64_t> map;
  std::unordered_map<std::uint64_t, std::uint64_t> model;
  std::mt19937_64 random(1);
  EXPECT_FALSE(map.set(0, 1));
  for (int round = 1; round <= 100'000; ++round) {
    const std::uint64_t key = (1 + random() % 700) << 8;
    const std::uint64_t value = random();
    const auto held = model.contains(key) ? std::optional(model[key]) : std::nullopt;
    ASSERT_EQ(map.find(key), held.value_or(0));
    ASSERT_EQ(map.contains(key), held.has_value());
    if (round % 30'000 == 0) {
      map.clear();
      model.clear();
    } else if (round % 1000 == 0) {
      map.erase_if([](std::uint64_t each) { return each % 3 == 0; });
      std::erase_if(model, [](const auto& each) { return each.second % 3 == 0; });
    } else if (random() % 3 == 0) {
      ASSERT_EQ(map.take(key), held);
      model.erase(key);
    } else {
      ASSERT_TRUE(map.set(key, value));
      model[key] = value;
    }
  }
}

TEST(HandleMap, ShowsReadersWholeValuesWhileItGrowsAndShrinks) {
  constexpr std::uint64_t lasting = 20;
  recorder::HandleMap<std::array<std::uint64_t, 4>> map;
  for (std::uint64_t key = 1; key <= lasting; ++key) map.set(key, {key, 0, 0, 0});
  std::atomic<int> reading = 2;
  const auto read = [&] {
    for (std::uint64_t round = 0; round < 200'000; ++round) {
      const std::uint64_t key = 1 + round % lasting;
      const auto value = map.find(key);
      if (value[0] == key && value[1] == value[3]) continue;
      ADD_FAILURE() << "key " << key << " was lost or torn";
      break;
    }
    --reading;
  };
  const std::jthread first(read);
  const std::jthread another(read);
  for (std::uint64_t round = 0; reading != 0; ++round) {
    map.set(1 + round % lasting, {1 + round % lasting, round, round, round});
    map.set(100 + round, {});
    if (round >= 5000) map.take(100 + round - 5000);
  }
}

struct Store : testing::Test {
  // Interns names that nothing refers to, until the store has started over twice.
  void churn() {
    for (const std::uint32_t epoch = store.epoch(); store.epoch() < epoch + 2;)
      ASSERT_NE(store.intern_text(std::to_string(++names) + std::string(500, 'x')), 0U);
  }

  std::unique_ptr<record::Record> shared = std::make_unique<record::Record>();
  recorder::Store store{*shared};
  collect::StoreView view{*shared};
  int names = 0;
};

TEST_F(Store, HoldsEachEntryOnce) {
  const Ref name = store.intern_text("name");
  EXPECT_EQ(store.intern_text("name"), name);
  EXPECT_NE(store.intern_text("other"), name);
  EXPECT_NE(store.intern_kernel("name"), name);
  EXPECT_NE(store.intern_text("name", std::array{name}), name);
  EXPECT_EQ(view.text(name), "name");
  EXPECT_EQ(view.text(store.intern_text(std::string(9000, 'x'))).size(), recorder::Store::longest_text);
}

TEST_F(Store, KeepsWhatIsReferredToWhenItStartsOver) {
  const Ref kernel = store.intern_kernel("spin");
  store.history(kernel)->launches = 3;
  const Ref outer = store.intern_text("epoch", std::array{Ref{}});
  const Ref file = store.intern_text("train.py");
  const record::PythonLine line{40, 0};
  record::Operation& operation = shared->operations[0];
  operation.position = {1, 1};
  operation.python_site = store.intern(std::array{Ref{}, file, file}, std::as_bytes(std::span(&line, 1)));
  shared->header.threads_used = 1;
  shared->threads[0].range = store.intern_text("step", std::array{outer});
  shared->streams[0].name = store.intern_text("copies");
  churn();
  EXPECT_EQ(store.intern_kernel("spin"), kernel);
  EXPECT_EQ(view.history(kernel).value().launches, 3U);
  EXPECT_EQ(view.python_stack(operation.python_site).at(0).file, "train.py");
  EXPECT_EQ(view.ranges(shared->threads[0].range), (std::vector<std::string>{"epoch", "step"}));
  EXPECT_EQ(view.text(shared->streams[0].name), "copies");
}

TEST_F(Store, ReadsAsEmptyWhereItWasOverwritten) {
  std::vector<Ref> refs(100);
  for (Ref& ref : refs) ref = store.intern_text("forgotten " + std::to_string(++names));
  churn();
  for (const Ref ref : refs) EXPECT_EQ(view.text(ref), "");
  EXPECT_EQ(view.text(store.intern_text("forgotten 1")), "forgotten 1");
  EXPECT_EQ(view.text(0), "");
  EXPECT_EQ(view.text(UINT32_MAX), "");
}

TEST_F(Store, GivesUpHistoriesIfKernelsFillIt) {
  while (store.epoch() == 1) ASSERT_NE(store.intern_kernel(std::to_string(++names) + std::string(500, 'k')), 0U);
  EXPECT_EQ(shared->header.counts.histories_lost, 1U);
}

TEST_F(Store, CountsWhatItHasNoRoomFor) {
  for (record::Stream& stream : std::span(shared->streams).first(200))
    stream.name = store.intern_text(std::to_string(++names) + std::string(3900, 'x'));
  EXPECT_EQ(shared->streams[199].name, 0U);
  EXPECT_GT(shared->header.counts.dropped_names, 0U);
  EXPECT_TRUE(view.text(shared->streams[0].name).starts_with("1x"));
}

TEST(Gate, StaysClosedUntilEveryHolderHasLetGo) {
  recorder::Gates gates;
  recorder::GateUser visitor(gates);
  recorder::GateUser holder(gates);
  {
    recorder::GateUser ending(gates);
    holder.close(gate::markers);
    holder.close(gate::markers);
    ending.close(gate::markers);
    holder.release();
    EXPECT_FALSE(visitor.enter(gate::markers));
  }
  EXPECT_TRUE(visitor.enter(gate::markers));
}

TEST(Gate, DoesNotCloseItsNeighbours) {
  const std::array all = {gate::markers, gate::legacy_markers, gate::handles, gate::queries};
  for (const recorder::GateSet closed : all) {
    recorder::Gates gates;
    for (int holders = 0; holders < 1000; ++holders) gates.close(closed);
    for (const recorder::GateSet other : all) {
      EXPECT_EQ(gates.enter(other, 0), other != closed);
      EXPECT_FALSE(gates.enter(other | closed, 0));
    }
  }
}

TEST(Gate, GivesOutEachLaneOnceAndThenTheSharedOne) {
  recorder::Gates gates;
  std::set<unsigned> lanes;
  while (const unsigned lane = gates.claim_lane()) ASSERT_TRUE(lanes.insert(lane).second);
  ASSERT_FALSE(lanes.empty());
  gates.give_up_lane(*lanes.rbegin());
  EXPECT_EQ(gates.claim_lane(), *lanes.rbegin());
}

TEST(Gate, ClosesEvenIfSomeoneNeverLeaves) {
  recorder::Gates gates;
  ASSERT_TRUE(gates.enter(gate::handles, gates.claim_lane()));
  gates.close(gate::handles);
  EXPECT_FALSE(gates.enter(gate::handles, 0));
  gates.open(gate::handles);
  EXPECT_TRUE(gates.enter(gate::handles, 0));
}

TEST(Gate, LetsThoseInsideLeaveBeforeItHasClosed) {
  recorder::Gates gates;
  const unsigned lane = gates.claim_lane();
  ASSERT_TRUE(gates.enter(gate::queries, lane));
  std::atomic<bool> left = false;
  const std::jthread visitor([&] {
    while (!gates.closed(gate::queries)) std::this_thread::yield();
    left = true;
    gates.leave(gate::queries, lane);
  });
  // On a busy machine the gate may rightly lose patience first.
  const record::Nanoseconds deadline = record::roughly_now() + recorder::Gates::patience;
  gates.close(gate::queries);
  EXPECT_TRUE(left || record::roughly_now() > deadline);
}

// Bytes are mostly zero or small, since wholly random indices would all be out of range.
std::unique_ptr<record::Record> scribbled_record(std::mt19937& random, unsigned zeros_in_eight, unsigned largest) {
  auto shared = std::make_unique<record::Record>();
  for (unsigned char& byte : std::span(reinterpret_cast<unsigned char*>(shared.get()), sizeof *shared)) {
    const unsigned bits = random();
    byte = bits % 8 < zeros_in_eight ? 0 : bits / 8 % (largest + 1);
  }
  return shared;
}

TEST(Record, OfRandomBytesStillMakesADumpThatOpens) {
  std::mt19937 random(1);
  for (const auto& [zeros, largest] : {std::pair{0, 255}, {7, 255}, {6, 3}}) {
    const auto shared = scribbled_record(random, zeros, largest);
    const std::string_view types = "cuLaunchKernel kernel grid:dim3\ncuStreamSynchronize sync stream:ptr\n";
    std::ranges::copy(types, shared->call_types.begin());
    const dump::Dump dump = collect::read_record(*shared, record::now()).dump;
    const dump::Dump opened = dump::from_json(dump::to_json(dump, diagnose::diagnose(dump)));
    EXPECT_FALSE(opened.streams.empty());
    EXPECT_EQ(opened.streams.size(), dump.streams.size());
    EXPECT_TRUE(is_plain_text(report_of(dump, render::Detail::verbose)));
  }
}

}  // namespace
}  // namespace cuhang::unit
