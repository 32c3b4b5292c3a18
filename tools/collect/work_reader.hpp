// Reads a record's threads, streams, captures, failures, graphs and communicators.
#pragma once

#include <map>

#include "collect/arguments.hpp"
#include "collect/reading.hpp"
#include "collect/store_view.hpp"

namespace cuhang::collect {

class WorkReader {
 public:
  explicit WorkReader(const record::Record& record);

  // Seconds since the record began; zero for a time that was never set.
  [[nodiscard]] double time(record::Nanoseconds at) const;

  std::vector<dump::Thread> threads();
  std::vector<dump::Stream> streams();
  std::vector<dump::Capture> captures();
  std::vector<dump::Failure> failures();

  // These two only after the streams.
  std::vector<dump::Graph> graphs();
  std::vector<dump::Communicator> communicators();

  // Of all that has been read.
  std::vector<RawSite> take_sites() { return std::move(sites_); }

 private:
  struct Kernel {
    std::string name;
    std::vector<std::string_view> parameter_types;
    std::uint64_t unfinished = 0;
  };

  struct SeenGraph {
    record::Ref entry = 0;
    std::uint64_t number = 0;  // Of the replay that the entry belongs to.
    std::uint64_t replays = 0;
  };

  using Listed = std::vector<const record::Operation*>;

  Kernel& kernel(record::Ref ref);
  std::optional<std::size_t> site(record::Ref native, record::Ref python);
  [[nodiscard]] std::optional<dump::Position> position(record::Position raw) const;
  dump::Call call(const record::Call& raw);
  dump::Operation operation(const record::Operation& raw, const record::Stream& stream);
  dump::Stream stream(const record::Stream& raw, const Listed& listed);
  std::vector<Listed> list_operations();
  std::optional<dump::Replay> replay(const record::Operation& raw);
  std::optional<dump::Call> background_call();
  [[nodiscard]] bool has_finished(const record::Exchange& raw) const;
  void add_exchange(std::vector<dump::Exchange>& exchanges, const record::Exchange& raw);
  std::vector<dump::Exchange> exchanges(std::vector<const record::Exchange*> listed);

  const record::Record& record_;
  StoreView store_;
  CallTypes types_;
  std::map<record::Ref, Kernel> kernels_;
  std::map<std::uint64_t, SeenGraph> graphs_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, record::Ref> published_;  // By raw position.
  std::vector<RawSite> sites_;
  std::map<std::pair<record::Ref, record::Ref>, std::size_t> site_numbers_;
  bool has_gaps_ = false;                                // Some unfinished operations are not listed.
  std::map<std::uint16_t, std::uint64_t> legacy_bases_;  // By context.
};

}  // namespace cuhang::collect
