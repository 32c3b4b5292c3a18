// Changes words in place. libFuzzer's own mutations would shift every later line out of its frame.
#include <algorithm>
#include <random>

#include "lines.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* bytes, std::size_t size, std::size_t room);

namespace {

using namespace cuhang::fuzz;

class Mutator {
 public:
  Mutator(std::vector<Line>& lines, unsigned seed) : lines_(lines), dice_(seed) {}

  void mutate() {
    Line& line = any_line();
    switch (below(12)) {
      case 0: line.bytes = {}; break;
      case 1: line.bytes = any_line().bytes; break;
      case 2: lines_.push_back({line.address + line_size * (1 + below(16)), line.bytes}); break;
      case 3: LLVMFuzzerMutate(line.bytes.data(), line_size, line_size); break;
      default: change_word(line);
    }
  }

 private:
  std::size_t below(std::size_t bound) { return dice_() % bound; }

  // Much of a record is text, which would get most of the attention.
  Line& any_line() {
    Line* line = &lines_[below(lines_.size())];
    for (int i = 0; i < 16 && std::ranges::count(line->bytes, 0) == 0; ++i) line = &lines_[below(lines_.size())];
    return *line;
  }

  void change_word(Line& line) {
    const std::size_t width = std::size_t{1} << below(4);
    const std::size_t at = below(line_size / width) * width;
    std::uint64_t word = 0;
    std::memcpy(&word, &line.bytes[at], width);
    switch (below(7)) {
      case 0: word += below(9) - 4; break;
      case 1: word = below(40); break;
      case 2: word = (std::uint64_t{1} << below(8 * width)) - below(2); break;
      case 3: word = (std::uint64_t{1} << (8 * width - 1) << below(2)) - below(2); break;
      case 4: word = any_line().address + 8 * below(8); break;
      case 5: std::memcpy(&word, &any_line().bytes[at], width); break;
      default: LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(&word), width, width);
    }
    std::memcpy(&line.bytes[at], &word, width);
  }

  std::vector<Line>& lines_;
  std::mt19937 dice_;
};

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* bytes, std::size_t size, std::size_t room, unsigned seed) {
  std::vector<Line> lines = lines_of(bytes, size);
  if (lines.empty()) lines.emplace_back();
  Mutator mutator(lines, seed);
  for (unsigned i = 0; i <= seed % 8; ++i) mutator.mutate();
  size = std::min(lines.size() * sizeof(Line), room);
  std::memcpy(bytes, lines.data(), size);
  return size;
}
