// Records that the program has scribbled on. Under the sanitizers these also show undefined behaviour.
#include <cstring>
#include <memory>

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

}  // namespace
}  // namespace cuhang::unit
