python_walker_dep = declare_dependency(
  include_directories: root_includes,
  link_with: static_library(
    'python_walker',
    files('code_deaths.cpp', 'interpreter.cpp', 'launch_site.cpp', 'layout.cpp', 'site_table.cpp'),
    include_directories: root_includes,
    cpp_args: ['-fno-exceptions', '-fno-rtti'],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
)
