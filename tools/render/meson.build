render_sources = files(
  'colours.cpp', 'compilers.cpp', 'graphs.cpp', 'html.cpp', 'html_source.cpp', 'job_report.cpp', 'listing.cpp',
  'literal.cpp', 'machine.cpp', 'page.cpp', 'phrases.cpp', 'queues.cpp', 'report.cpp', 'stacks.cpp', 'timeline.cpp',
  'trace.cpp', 'warps.cpp',
)
web_page = custom_target(
  input: [
    'web/page.html', 'web/page.css',
    'web/elements.js', 'web/scale.js', 'web/timeline.js', 'web/source.js', 'web/stacks.js', 'web/ranks.js', 'web/main.js',
  ],
  output: 'web_page.cpp',
  command: [python, files('../../scripts/embed_page.py'), '@INPUT@', '@OUTPUT@'],
)
render_dep = declare_dependency(
  dependencies: dump_dep,
  link_with: static_library('render', render_sources, web_page, dependencies: dump_dep, override_options: folder_options),
)
