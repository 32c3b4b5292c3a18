// The recorder's containers and gates.
#include <random>
#include <set>
#include <thread>
#include <unordered_map>

#include "collect/store_view.hpp"
#include "recorder/gate.hpp"
#include "recorder/store.hpp"
#include "scene.hpp"

namespace cuhang::unit {
namespace {

namespace gate = recorder::gate;
using record::Ref;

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

}  // namespace
}  // namespace cuhang::unit
