// Makes the record and fills in what is known before the first call: the settings and who the process is.
#pragma once

#include <sys/stat.h>

#include <array>
#include <string_view>

#include "recorder/record_file.hpp"

namespace cuhang::recorder {

// As things stood when the process started.
struct Origin {
  struct stat standard_error;
  std::array<char, 4096> directory;
  bool is_compiler;  // One of CUDA's, for which a few seconds are nothing unusual.
};

// Also sets the log level, and says what is wrong with them.
const record::Settings& read_settings(const Origin& origin);

// Again later, since a worker may be given its rank after it has started CUDA.
void note_launcher(record::Record& record);

// Says why if it returns null.
record::Record* open_record(RecordFile& file, const Origin& origin, std::string_view call_types);

}  // namespace cuhang::recorder
