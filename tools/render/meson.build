render_sources = files(
  'compilers.cpp', 'graphs.cpp', 'job_report.cpp', 'listing.cpp', 'machine.cpp', 'page.cpp', 'phrases.cpp',
  'queues.cpp', 'report.cpp', 'stacks.cpp', 'warps.cpp',
)
render_dep = declare_dependency(
  dependencies: dump_dep,
  link_with: static_library('render', render_sources, dependencies: dump_dep),
)
