python_walker_sources = files('code_deaths.cpp', 'interpreter.cpp', 'launch_site.cpp', 'layout.cpp', 'site_table.cpp')

python_walker_dep = declare_dependency(
  include_directories: root_includes,
  link_with: static_library(
    'python_walker',
    python_walker_sources,
    include_directories: root_includes,
    cpp_args: ['-fno-exceptions', '-fno-rtti'],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
)
