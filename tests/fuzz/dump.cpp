// The reader of dumps, and on through diagnose, render and redact. The input has a dump on each line, as of a job.
#include <algorithm>
#include <cstring>
#include <random>

#include "collect/native/files.hpp"
#include "dump/error.hpp"
#include "uses.hpp"

extern "C" std::size_t LLVMFuzzerMutate(char* bytes, std::size_t size, std::size_t room);

namespace {

using namespace cuhang;
using Dice = std::mt19937;

constexpr std::array edges{"0",
                           "1",
                           "2",
                           "3",
                           "-1",
                           "64",
                           "1000",
                           "0.001",
                           "1e-300",
                           "1e18",
                           "1e308",
                           "-1e308",
                           "2147483647",
                           "-2147483648",
                           "4294967295",
                           "9223372036854775807",
                           "18446744073709551615"};

// The length of the JSON value that the text begins with.
std::size_t length_of_value(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') quoted = !quoted;
    if (quoted) {
      i += letter == '\\' ? 1 : 0;
    } else if (letter == '{' || letter == '[') {
      ++depth;
    } else if (letter == '}' || letter == ']' ? --depth < 0 : letter == ',' && depth == 0) {
      return i;
    }
  }
  return text.size();
}

// Views into the text. Both are empty, at its start, if there is no such member.
struct Member {
  std::string_view key;  // With its quotes and colon.
  std::string_view value;
};

Member any_member(std::string_view text, Dice& dice, std::string_view ending = "\":") {
  std::size_t at = text.find(ending, dice() % (text.size() + 1));
  if (at == std::string_view::npos) at = text.find(ending);
  if (at == std::string_view::npos || at == 0) return {text.substr(0, 0), text.substr(0, 0)};
  const std::size_t end = at + ending.size();
  const std::size_t begin = std::min(text.rfind('"', end - 3), end);
  return {text.substr(begin, end - begin), text.substr(end, length_of_value(text.substr(end)))};
}

std::string scrambled(std::string text) {
  const std::size_t size = text.size();
  text.resize(size + 16);
  text.resize(LLVMFuzzerMutate(text.data(), size, text.size()));
  return text;
}

// An array gains or loses elements; the rest keep their type.
std::string changed(std::string_view value, Dice& dice) {
  if (value.size() < 2 ? value.empty() : dice() % 8 == 0) return "null";
  if (value == "true" || value == "false") return value == "true" ? "false" : "true";
  if (value.size() < 2 || std::strchr("\"[{", value[0]) == nullptr) return edges[dice() % edges.size()];
  std::string inside(value.substr(1, value.size() - 2));
  if (value[0] == '{' || dice() % 4 == 0) {
    inside.clear();
  } else if (value[0] == '"') {
    inside = scrambled(inside);
    std::erase_if(inside, [](unsigned char letter) { return letter < ' ' || letter > '~' || letter == '"'; });
  } else if (!inside.empty()) {
    inside =
        dice() % 2 == 0 ? inside + ',' + inside : inside.substr(std::min(length_of_value(inside) + 1, inside.size()));
  }
  return value.front() + inside + value.back();
}

std::size_t replace(std::string_view text, std::string_view part, std::string_view with, char* out, std::size_t room) {
  const std::string result = std::string(text).replace(part.data() - text.data(), part.size(), with);
  return result.copy(out, room);
}

std::size_t graft(std::string_view text, std::string_view donor, Dice& dice, char* out, std::size_t room) {
  const Member given = any_member(donor, dice);
  const Member taken = any_member(text, dice, given.key.size() > 3 ? given.key : "\":");
  if (!taken.key.empty() && dice() % 2 == 0) return replace(text, taken.value, given.value, out, room);
  // It goes in before the member that follows it in the donor, so that it lands in the right kind of object.
  const std::string_view rest = donor.substr(given.value.data() + given.value.size() - donor.data());
  const std::string_view next = rest.starts_with(",\"") ? rest.substr(1, rest.find(':')) : "";
  const Member place = any_member(text, dice, next.size() > 3 ? next : "\":");
  return replace(text, place.key.substr(0, 0), std::string(given.key).append(given.value) + ',', out, room);
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(char* bytes, std::size_t size, std::size_t room, unsigned seed) {
  Dice dice(seed);
  if (dice() % 16 == 0) return LLVMFuzzerMutate(bytes, size, room);
  const std::string_view text(bytes, size);
  if (dice() % 4 == 0) return graft(text, text, dice, bytes, room);
  const std::string_view value = any_member(text, dice).value;
  return replace(text, value, changed(value, dice), bytes, room);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const char* first, std::size_t first_size, const char* second,
                                                 std::size_t second_size, char* out, std::size_t room, unsigned seed) {
  Dice dice(seed);
  return graft({first, first_size}, {second, second_size}, dice, out, room);
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  std::vector<dump::Dump> dumps;
  for (const std::string_view line : collect::native::split({bytes, size}, '\n')) {
    try {
      dumps.push_back(dump::from_json(line));
    } catch (const Error&) {
      continue;
    }
  }
  if (dumps.empty()) return 0;
  fuzz::use_alone(dumps.front());
  fuzz::use_redacted(dumps.front());
  fuzz::use_as_job(dumps);
  return 0;
}
