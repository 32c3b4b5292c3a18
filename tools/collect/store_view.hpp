// Reads the entries of a record's store. An entry that was overwritten or damaged reads as empty.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collect/native/symbolizer.hpp"
#include "collect/python/frame.hpp"
#include "record/layout.hpp"

namespace cuhang::collect {

class StoreView {
 public:
  explicit StoreView(const record::Record& record)
      : store_(reinterpret_cast<const char*>(record.store.data()), record.store.size()) {}

  [[nodiscard]] std::string text(record::Ref ref) const { return std::string(entry(ref).content); }
  [[nodiscard]] std::string kernel_symbol(record::Ref ref) const;
  [[nodiscard]] std::optional<record::History> history(record::Ref ref) const;
  [[nodiscard]] std::vector<std::string> ranges(record::Ref ref) const;  // Outermost first.

  // Innermost first.
  [[nodiscard]] std::vector<native::Address> native_stack(record::Ref ref) const;
  [[nodiscard]] std::vector<python::PythonFrame> python_stack(record::Ref ref) const;

  struct Entry {
    std::vector<record::Ref> links;
    std::string_view content;
  };

  [[nodiscard]] Entry entry(record::Ref ref) const;
  [[nodiscard]] std::vector<Entry> list(record::Ref ref) const;

 private:
  [[nodiscard]] std::vector<Entry> chain(record::Ref ref, std::size_t longest = 256) const;

  std::string_view store_;
};

}  // namespace cuhang::collect
