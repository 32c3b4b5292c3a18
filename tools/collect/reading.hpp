// What a record says, as a dump that still lacks everything from outside the record.
#pragma once

#include <algorithm>
#include <optional>

#include "collect/native/permissions.hpp"
#include "collect/native/symbolizer.hpp"
#include "collect/python/frame.hpp"
#include "dump/dump.hpp"
#include "record/layout.hpp"

namespace cuhang::collect {

// A stack that queued operations, before it has names.
struct RawSite {
  std::vector<native::Address> native;
  std::vector<python::PythonFrame> python;
};

// Each site has an empty stack of the same index in the dump.
struct Reading {
  dump::Dump dump;
  std::vector<RawSite> sites;
  record::Nanoseconds began_since_epoch = native::never;
  native::User owner;  // Of the record, if its process has ended.
};

// Trusts nothing in the record. The clock of a process that is stopped or has ended stands at its last sign of life.
Reading read_record(const record::Record& record, record::Nanoseconds now);

// A dump with nothing in it but its time and maker.
dump::Dump blank_dump();

template <std::size_t size>
std::string text_in(const std::array<char, size>& field) {
  return {field.begin(), std::find(field.begin(), field.end(), '\0')};
}

// Takes the relevant ones out of NAME=value strings that each end with a zero.
std::map<std::string, std::string> relevant_environment(std::string_view block);

inline double to_seconds(record::Nanoseconds time) { return static_cast<double>(time) / record::second; }

}  // namespace cuhang::collect
