#include "render/html_source.hpp"

#include <algorithm>
#include <map>

#include "dump/names.hpp"
#include "dump/origins.hpp"
#include "render/warps.hpp"

namespace cuhang::render {
namespace {

constexpr std::uint32_t context_lines = 2;
constexpr std::size_t most_listings = 32;

struct Line {
  std::string text;
  double warps = 0;   // At it.
  double inside = 0;  // In what it calls.
  bool telling = false;
  std::vector<std::string> groups;
};

struct Listing {
  std::string file;
  std::map<std::uint32_t, Line> lines;
};

Line& line_of(std::vector<Listing>& listings, const dump::Frame& frame, const SourceReader& read) {
  const auto found = std::ranges::find(listings, frame.file, &Listing::file);
  Listing& listing = found != listings.end() ? *found : listings.emplace_back(Listing{frame.file});
  std::uint32_t number = frame.line - std::min(frame.line - 1, context_lines);
  for (std::string& text : read(frame, number, frame.line - number + context_lines + 1))
    listing.lines[number++].text = std::move(text);
  return listing.lines.try_emplace(frame.line, Line{frame.source}).first->second;
}

std::vector<Listing> listings_of(const dump::Code& code, const dump::RunningKernel& kernel, const SourceReader& read) {
  std::vector<Listing> listings;
  const dump::WarpGroup* telling = dump::telling_group(kernel);
  for (const dump::WarpGroup& group : kernel.groups) {
    if (!group.stack) continue;
    const dump::Stack& stack = code.stacks[*group.stack];
    for (auto index = stack.begin(); index != stack.end() && listings.size() < most_listings; ++index) {
      const dump::Frame& frame = code.frames[*index];
      if (frame.line == 0 || frame.file.empty() || std::find(stack.begin(), index, *index) != index) continue;
      Line& line = line_of(listings, frame, read);
      (index == stack.begin() ? line.warps : line.inside) += static_cast<double>(group.warps);
      if (index != stack.begin()) continue;
      line.groups.push_back(warps_text(group));
      line.telling = line.telling || &group == telling;
    }
  }
  return listings;
}

}  // namespace

Literals listings_of(const dump::Dump& dump, const SourceReader& read) {
  Literals all;
  if (!dump.inside) return all;
  for (const dump::RunningKernel& kernel : dump.inside->kernels) {
    if (all.size() >= most_listings) break;
    for (const Listing& listing : listings_of(dump.code, kernel, read)) {
      Literals lines;
      for (const auto& [number, line] : listing.lines) {
        lines.push_back(Literal::object({{"number", number},
                                         {"text", line.text},
                                         {"warps", line.warps},
                                         {"inside", line.inside},
                                         {"telling", line.telling},
                                         {"groups", line.groups}}));
      }
      all.push_back(
          Literal::object({{"kernel", dump::short_name(kernel.name)}, {"file", listing.file}, {"lines", lines}}));
    }
  }
  return all;
}

}  // namespace cuhang::render
