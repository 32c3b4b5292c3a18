// The settings, as people type them.
#include "record/settings.hpp"

#include "scene.hpp"

namespace cuhang::unit {
namespace {

using record::millisecond;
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

}  // namespace
}  // namespace cuhang::unit
