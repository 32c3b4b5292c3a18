// Makes the record and fills in what is known before the first call: the settings and who the process is.
#pragma once

#include <array>
#include <string_view>

#include "recorder/record_file.hpp"

namespace cuhang::recorder {

// As things stood when the process started.
struct Origin {
  char** arguments;
  std::array<char, 4096> directory;
};

// Says why if it returns null.
record::Record* open_record(RecordFile& file, const Origin& origin, std::string_view call_types);

}  // namespace cuhang::recorder
