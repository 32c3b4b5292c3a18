// What a visitor accepts through the record.
#include "cli/relay.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <thread>

namespace cuhang::unit {
namespace {

constexpr const char* plain = "2027-01-02T07:30:15.123Z";

bool is_accepted(const std::string& taken, const std::string& record_began) {
  const auto record = std::make_unique<record::Record>();
  const dump::Dump dump{.taken = taken, .process = {.recorded = true, .record_began = record_began}};
  const std::jthread collector([&] {
    record::wait_until([&] { return cli::is_asked(record->relay); }, 30 * record::second);
    cli::answer_request(record->relay, cli::hear_request(record->relay), dump);
  });
  return cli::ask_collector(*record).has_value();
}

TEST(Relay, TakesNoTimeThatCouldLeadToAnotherFolder) {
  EXPECT_TRUE(is_accepted(plain, plain));
  EXPECT_FALSE(is_accepted("T/../elsewhere", plain));
  EXPECT_FALSE(is_accepted(plain, "T/../elsewhere"));
  EXPECT_FALSE(is_accepted("", plain));
}

}  // namespace
}  // namespace cuhang::unit
