# Reading the file makes meson work the hash out again when it changes.
fs.read('layout.hpp')
configure_file(
  input: 'layout_hash.hpp.in',
  output: 'layout_hash.hpp',
  configuration: {'HASH': fs.hash('layout.hpp', 'sha256').substring(0, 16)},
)

record_dep = declare_dependency(
  include_directories: root_includes,
  link_with: static_library(
    'record', 'settings.cpp',
    include_directories: root_includes,
    cpp_args: ['-fno-exceptions', '-fno-rtti'],
    gnu_symbol_visibility: 'hidden',
  ),
)
