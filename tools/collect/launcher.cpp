#include "collect/launcher.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "collect/native/files.hpp"
#include "collect/native/tasks.hpp"

namespace cuhang::collect {
namespace {

class Variables {
 public:
  explicit Variables(std::string_view block) {
    for (const std::string_view assignment : native::split(block, '\0')) {
      if (const std::size_t equals = assignment.find('='); equals != std::string_view::npos)
        values_.emplace(assignment.substr(0, equals), native::trim(assignment.substr(equals + 1)));
    }
  }

  std::string operator[](std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? "" : std::string(found->second);
  }

  [[nodiscard]] std::optional<int> number(std::string_view name) const {
    const auto value = native::parse_number((*this)[name], 10);
    return value && *value < 1U << 24 ? std::optional(static_cast<int>(*value)) : std::nullopt;
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

// What one launcher says. `run` is the same for all of a job's processes.
struct Claim {
  const char* launcher;
  std::optional<int> rank;
  std::optional<int> size;
  bool on_one_host;
  std::string run;
};

std::string scheduled_as(const Variables& variables) {
  return variables["SLURM_JOB_ID"] + variables["PBS_JOBID"] + variables["LSB_JOBID"];
}

// Kubeflow, DeepSpeed and many scripts set these too. Without a rendezvous, torchrun calls every run "none".
Claim torchrun(const Variables& variables) {
  const std::string address = variables["MASTER_ADDR"];
  const std::string run = variables["TORCHELASTIC_RUN_ID"];
  const auto size = variables.number("WORLD_SIZE");
  const auto local = variables.number("LOCAL_WORLD_SIZE");
  const bool alone = local ? local == size : address.empty() || address == "localhost" || address.starts_with("127.");
  return {"torchrun", size ? variables.number("RANK") : std::nullopt, size, alone,
          fmt::format("{} {} {}", run, run.empty() || run == "none" ? address : "", variables["MASTER_PORT"])};
}

Claim open_mpi(const Variables& variables) {
  const auto size = variables.number("OMPI_COMM_WORLD_SIZE");
  return {"mpi", variables.number("OMPI_COMM_WORLD_RANK"), size, variables.number("OMPI_COMM_WORLD_LOCAL_SIZE") == size,
          variables["PMIX_NAMESPACE"]};
}

// MPICH's launcher, which Intel MPI and MVAPICH share, gives a run no name.
Claim hydra(const Variables& variables, pid_t parent) {
  const auto size = variables.number("PMI_SIZE");
  const auto local = variables.number("MPI_LOCALNRANKS");
  return {"mpi", local ? variables.number("PMI_RANK") : std::nullopt, size, local == size,
          local == size ? std::to_string(parent) : ""};
}

// A batch script has a rank too, but no step.
Claim slurm(const Variables& variables) {
  const auto size = variables.number("SLURM_STEP_NUM_TASKS");
  return {"slurm", size ? variables.number("SLURM_PROCID") : std::nullopt, size,
          variables.number("SLURM_STEP_NUM_NODES") == 1, variables["SLURM_STEP_ID"]};
}

Claim leader_worker_set(const Variables& variables) {
  return {"kubernetes", variables.number("LWS_WORKER_INDEX"), variables.number("LWS_GROUP_SIZE"), false,
          variables["LWS_LEADER_ADDRESS"]};
}

// Its pods' host names are the job's name and their index.
Claim indexed_job(const Variables& variables, const std::string& host) {
  return {"kubernetes", variables.number("JOB_COMPLETION_INDEX"), variables.number("WORLD_SIZE"), false,
          host.substr(0, host.rfind('-'))};
}

std::string digest(const std::string& text) { return fmt::format("{:08x}", std::hash<std::string>()(text) >> 32); }

std::string id_of(const Claim& claim, const Variables& variables, const std::string& host) {
  const std::string scheduled = scheduled_as(variables);
  if (claim.launcher == std::string_view("slurm")) return scheduled + "." + claim.run;
  const std::string run =
      digest(fmt::format("{} {} {}", claim.run, claim.size.value_or(0), claim.on_one_host ? host : ""));
  return fmt::format("{}-{}", scheduled.empty() ? claim.launcher : scheduled, run);
}

}  // namespace

// The innermost launcher counts: srun starts torchrun or mpirun, and never the other way round.
std::optional<Placement> placement_from(std::string_view block, const std::string& host, pid_t parent) {
  const Variables variables(block);
  for (const Claim& claim : {torchrun(variables), open_mpi(variables), hydra(variables, parent), slurm(variables),
                             leader_worker_set(variables), indexed_job(variables, host)}) {
    if (!claim.rank || (claim.size && (*claim.size < 2 || *claim.rank >= *claim.size))) continue;
    // Each of torchrun's agents counts only the failures on its own host.
    const int restart = (claim.on_one_host ? variables.number("TORCHELASTIC_RESTART_COUNT").value_or(0) : 0) +
                        variables.number("SLURM_RESTART_COUNT").value_or(0);
    return Placement{{id_of(claim, variables, host), claim.launcher, claim.rank, claim.size, restart},
                     claim.on_one_host};
  }
  return std::nullopt;
}

std::optional<Placement> placement_of(const record::Record& record) {
  const record::Launcher& launcher = record.launcher;
  if (launcher.has_variables == 0 || record.header.is_compiler) return std::nullopt;
  return placement_from({launcher.variables.data(), launcher.variables.size()}, host_name(), launcher.parent);
}

bool keeps_children_apart(pid_t parent, pid_t child) {
  constexpr std::array strangers = {"bash", "dash", "fish", "init", "ksh", "sh", "systemd", "tcsh", "zsh"};
  const std::string name = native::read_task_name(parent);
  return parent <= 0 || (getpgid(child) != getpgid(parent) && std::ranges::count(strangers, name) != 0);
}

Placement placement_in_family(pid_t head) {
  return {{fmt::format("parent{}-{}", head, digest(host_name())), "parent"}, true, head};
}

std::optional<Placement> placement_by_communicator(const record::Record& record) {
  const record::Communicator& world = record.ranks.communicators[0];
  if (world.size < 2 || record.ranks.communicators[1].id == world.id) return std::nullopt;
  return Placement{{fmt::format("nccl-{:08x}", world.id >> 32), "nccl", world.rank, world.size}, false};
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

}  // namespace cuhang::collect
