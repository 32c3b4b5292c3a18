// Records that the program has scribbled on. Under the sanitizers these also show undefined behaviour.
#include <cstring>
#include <memory>
#include <random>

#include "collect/reading.hpp"
#include "dump/json.hpp"
#include "scene.hpp"

namespace cuhang::unit {
namespace {

TEST(ScribbledRecord, IsReadWhateverItsHeaderAndSettingsHold) {
  for (const int byte : {0x02, 0x74, 0x80, 0xff}) {
    const auto scribbled = std::make_unique<record::Record>();
    std::memset(static_cast<void*>(scribbled.get()), byte, offsetof(record::Record, ranks));
    const dump::Dump read = collect::read_record(*scribbled, 0).dump;
    EXPECT_TRUE(is_plain_text(report_of(dump::from_json(dump::to_json(read, diagnose::diagnose(read))))));
  }
}

TEST(ScribbledRecord, MayHoldTimesThatLieFurtherApartThanAWordCanCount) {
  const auto scribbled = std::make_unique<record::Record>();
  scribbled->header.began_at = INT64_MIN;
  scribbled->driver_log.messages[0].at = INT64_MAX;
  EXPECT_GT(collect::read_record(*scribbled, 0).dump.machine->driver_messages.back().at, 1e10);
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

TEST(ScribbledRecord, OfRandomBytesStillMakesADumpThatOpens) {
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
