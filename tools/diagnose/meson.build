diagnose_sources = files(
  'compiler_pace.cpp', 'compiling.cpp', 'crash.cpp', 'diagnose.cpp', 'effort.cpp', 'exchanges.cpp', 'failures.cpp',
  'host.cpp', 'host_waits.cpp', 'kernel_rules.cpp', 'notes.cpp', 'races.cpp', 'rules.cpp', 'stalls.cpp', 'status.cpp',
  'wait_rules.cpp', 'waits.cpp', 'warps.cpp', 'wording.cpp', 'xids.cpp',
)
subdir('job')
diagnose_dep = declare_dependency(
  dependencies: dump_dep,
  link_with: static_library('diagnose', diagnose_sources, job_sources, dependencies: dump_dep, override_options: folder_options),
)
