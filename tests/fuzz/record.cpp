// The reader of records, and on from there as the collector goes. The input is the record's lines.
#include <sys/mman.h>

#include <cstdlib>

#include "collect/reading.hpp"
#include "collect/record_mapping.hpp"
#include "lines.hpp"
#include "record/layout_hash.hpp"
#include "uses.hpp"

namespace {

using namespace cuhang;

collect::RecordMapping blank_record() {
  const int file = memfd_create("record", 0);
  const std::array identity{record::magic, record::layout_hash};
  if (write(file, &identity, sizeof identity) < 0 || ftruncate(file, sizeof(record::Record)) != 0) std::abort();
  return collect::RecordMapping(file);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const collect::RecordMapping mapping = blank_record();
  auto* live = reinterpret_cast<std::uint8_t*>(&mapping.live());
  const std::vector<fuzz::Line> lines = fuzz::lines_of(bytes, size);
  const auto place_of = [&](const fuzz::Line& line) {
    return live + line.address % sizeof(record::Record) / fuzz::line_size * fuzz::line_size;
  };
  for (const fuzz::Line& line : lines) std::ranges::copy(line.bytes, place_of(line));
  const auto copy = mapping.copy();
  for (const fuzz::Line& line : lines) std::fill_n(place_of(line), fuzz::line_size, 0);

  const dump::Dump dump = collect::read_record(*copy, copy->header.pulse.beat_at).dump;
  fuzz::use_alone(dump);
  fuzz::use_as_job({dump::from_json(dump::to_json(dump, {}))});
  return 0;
}
