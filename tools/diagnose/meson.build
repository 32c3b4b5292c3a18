diagnose_dep = declare_dependency(
  dependencies: dump_dep,
  link_with: static_library('diagnose', 'diagnose.cpp', 'rules.cpp', 'stalls.cpp', 'waits.cpp', dependencies: dump_dep),
)
