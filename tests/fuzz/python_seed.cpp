// Usage: python_seed PID MODULE_BEGIN MODULE_BIAS THREAD...
// Writes to stdout those lines of a live interpreter's memory on which the readers' findings depend.
#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <cstdio>

#include "python_image.hpp"

namespace {

using namespace cuhang::fuzz;

// Halves are tried before single lines, since few lines matter.
void drop_needless(Image& image, const std::string& findings, std::uint64_t first, std::uint64_t last) {
  const auto begin = image.lines.lower_bound(first);
  const auto end = image.lines.upper_bound(last);
  const decltype(image.lines) dropped(begin, end);
  if (dropped.empty()) return;
  image.lines.erase(begin, end);
  if (read_interpreter(image) == findings) return;
  image.lines.insert(dropped.begin(), dropped.end());
  if (dropped.size() == 1) return;
  const std::uint64_t middle = std::next(dropped.begin(), std::ssize(dropped) / 2)->first;
  drop_needless(image, findings, first, middle - 1);
  drop_needless(image, findings, middle, last);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 5 || argc > 10) return 2;
  Subject subject{std::stoull(argv[2]), std::stoull(argv[3]), {}};
  for (int i = 4; i < argc; ++i) subject.threads[i - 4] = std::stoi(argv[i]);
  const int memory = open(("/proc/" + std::string(argv[1]) + "/mem").c_str(), O_RDONLY);
  Image image;
  image.lines[0] = std::bit_cast<decltype(Line::bytes)>(subject);
  image.on_missing_page = [&](std::uint64_t page) {
    decltype(Line::bytes) bytes;
    for (std::uint64_t at = page; at - page < page_size; at += line_size) {
      if (pread(memory, bytes.data(), line_size, static_cast<off_t>(at)) != line_size) return;
      image.lines[at] = bytes;
    }
  };
  const std::string findings = read_interpreter(image);
  image.on_missing_page = nullptr;
  drop_needless(image, findings, line_size, UINT64_MAX);
  for (const auto& [address, bytes] : image.lines) {
    const Line line{address, bytes};
    std::fwrite(&line, sizeof line, 1, stdout);
  }
  return findings.find(".py") == std::string::npos ? 1 : 0;
}
