// Builds the dumps of a job by hand. Every rank has a main thread, stream 1, and the communicator "world".
#pragma once

#include <deque>

#include "diagnose/job/judge.hpp"
#include "render/job_report.hpp"
#include "scene.hpp"

namespace cuhang::unit {

struct Rank : Scene {
  Rank(int rank, int size) {
    job = {"run", "torchrun", rank, size, 0, 1};
    trigger = dump::Trigger::peer;
    process.pid = 100 + rank;
    process.host = "node";
    process.state = dump::ProcessState::running;
    add_stream();
    add_thread().state = "sleeping";
    main().system_call = "clock_nanosleep";
    main().motion = dump::Motion::blocked;
    go_to(10);
    join("world", rank, size);
  }

  dump::Thread& main() { return threads.front(); }
  std::size_t line(std::uint32_t number) { return add_stack({{"", "step", "/home/user/train.py", number}}); }
  void go_to(std::uint32_t number) { main().stack = line(number); }

  dump::Communicator& join(const std::string& id, int rank, int size) {
    return communicators.emplace_back(dump::Communicator{.id = id, .rank = rank, .size = size, .thread = 1});
  }

  void change(dump::Membership membership, const std::string& call, std::size_t communicator = 0) {
    communicators[communicator].membership = membership;
    communicators[communicator].call = call;
    main().call = dump::Call{.name = call, .began_at = 2};
  }

  dump::Exchange& collective(const std::string& operation = "AllReduce", std::size_t communicator = 0,
                             std::uint64_t stream = 1) {
    return add(
        {++communicators[communicator].collectives, operation, 1024, "float32", operation == "AllReduce" ? "sum" : ""},
        communicator, stream);
  }

  dump::Exchange& message(const std::string& operation, int peer, std::uint64_t stream = 1) {
    std::vector<dump::Peer>& peers = communicators[0].peers;
    auto found = std::ranges::find(peers, peer, &dump::Peer::rank);
    if (found == peers.end()) found = peers.insert(found, {peer});
    return add({++(operation == "Send" ? found->sends : found->receives), operation, 1024, "float32", "", {}, peer}, 0,
               stream);
  }

  void complete(dump::Exchange& exchange) {
    exchange.finished = true;
    finish(*exchange.position, 1.5);
  }

  // The main thread waits for all that is in the stream.
  void wait(std::uint64_t id = 1) {
    trigger = dump::Trigger::stall;
    main().call = dump::Call{.name = "cuStreamSynchronize", .action = Action::sync, .began_at = 2};
    main().call->waits_for = {id, stream(id).queued};
    go_to(30);
  }

  void use(double cpu_seconds, std::uint64_t written) { process.usage = {{98}, {100, cpu_seconds, 0, 0, written}}; }

 private:
  dump::Exchange& add(dump::Exchange exchange, std::size_t communicator, std::uint64_t stream) {
    exchange.position = launch(stream, "ncclDevKernel_" + exchange.operation);
    exchange.thread = 1;
    exchange.queued_at = 1;
    exchange.stack = at(*exchange.position).stack = line(20);
    return communicators[communicator].exchanges.emplace_back(exchange);
  }
};

struct JobScene : std::deque<Rank> {
  explicit JobScene(int ranks) {
    for (int rank = 0; rank < ranks; ++rank) emplace_back(rank, ranks);
  }

  // Those ranks enter an all-reduce and wait for it.
  JobScene& reduce(std::initializer_list<int> ranks) {
    for (const int rank : ranks) at(rank).collective(), at(rank).wait();
    return *this;
  }

  [[nodiscard]] dump::JobVerdict result() const {
    std::deque<diagnose::job::Digest> digests;
    std::vector<const diagnose::job::Digest*> all;
    for (const Rank& rank : *this) all.push_back(&digests.emplace_back(diagnose::job::digest_of(rank)));
    return diagnose::job::judge(all);
  }

  // The kind and the culprit, after the state unless that is "stuck".
  [[nodiscard]] std::string verdict() const {
    const dump::Verdict found = result().verdict;
    const std::string state = found.state == dump::State::stuck ? "" : std::string(dump::word_for(found.state)) + " ";
    return state + std::string(dump::word_for(found.kind)) + (found.culprit.empty() ? "" : " " + found.culprit);
  }

  [[nodiscard]] std::string summary() const { return result().verdict.summary; }

  [[nodiscard]] std::string report(render::Detail detail = render::Detail::brief) const {
    return render::job_report(result(), detail, {}, [&](std::size_t example) {
      return render::Example{at(example), diagnose::diagnose(at(example)), "dump.json"};
    });
  }
};

using dump::Membership;
using dump::Motion;
using dump::ProcessState;

inline JobScene without_rank_1() { return JobScene(3).reduce({0, 2}); }
inline JobScene all_inside() { return JobScene(3).reduce({0, 1, 2}); }
inline dump::Exchange& last_of(Rank& rank) { return rank.communicators[0].exchanges.back(); }

}  // namespace cuhang::unit
