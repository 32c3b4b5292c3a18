render_dep = declare_dependency(
  dependencies: dump_dep,
  link_with: static_library('render', 'page.cpp', 'phrases.cpp', 'queues.cpp', 'report.cpp', 'stacks.cpp', dependencies: dump_dep),
)
