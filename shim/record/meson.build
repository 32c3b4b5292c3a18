# Reading the files makes meson work the hash out again when they change.
hashes = []
foreach header : ['guidance.hpp', 'kinds.hpp', 'layout.hpp', 'ranks.hpp', 'refs.hpp', 'visits.hpp']
  fs.read(header)
  hashes += '0x' + fs.hash(header, 'sha256').substring(0, 16)
endforeach
configure_file(
  input: 'layout_hash.hpp.in',
  output: 'layout_hash.hpp',
  configuration: {'HASH': ' ^ '.join(hashes)},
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
