# Archives, so that the executable needs only glibc. libgcc's exception support must be pulled in ahead of libunwind,
# which defines the same symbols: in the other order the link succeeds and every thrown exception aborts.
native_link_args = ['-no-pie', '-static-libstdc++', '-static-libgcc', '-Wl,-u,_Unwind_Resume', '-lgcc_eh']
foreach name : ['unwind-' + host_machine.cpu_family(), 'unwind', 'dw', 'elf', 'z', 'bz2', 'lzma', 'zstd']
  # Only newer builds of libelf use zstd.
  if cpp.find_library(name, static: true, required: name != 'zstd').found()
    native_link_args += '-l:lib@0@.a'.format(name)
  endif
endforeach

elfutils_repair = []
if not cpp.links('#include <libelf.h>\nint main() { return elf_end(nullptr); }', args: native_link_args, name: 'static libelf')
  elfutils_repair = files('elfutils_search.cpp')
  native_link_args += '-Wl,-u,eu_tsearch'
endif

native_lib = static_library(
  'native',
  'cached_memory.cpp', 'code_table.cpp', 'debug_info.cpp', 'demangle.cpp', 'elf_file.cpp', 'files.cpp', 'maps.cpp',
  'memory.cpp', 'module_finder.cpp', 'process.cpp', 'sample.cpp', 'source_lines.cpp', 'symbol_table.cpp',
  'symbolizer.cpp', 'system_call.cpp', 'tasks.cpp', 'threads.cpp', 'timeouts.cpp', 'tracer.cpp', 'unwind_tables.cpp', 'unwinder.cpp',
  'attendant.cpp', 'permissions.cpp', 'usage.cpp',
  'family.cpp', 'lineage.cpp', 'locks.cpp',
  elfutils_repair,
  'cpu_@0@.cpp'.format(host_machine.cpu_family()),
  include_directories: root_includes,
  override_options: folder_options,
  cpp_args: cpp.get_supported_arguments('-Wno-subobject-linkage'),  # It takes a source of a whole folder for a header.
)

native_dep = declare_dependency(
  include_directories: root_includes,
  link_with: native_lib,
  link_args: native_link_args,
  dependencies: [dependency('threads'), cpp.find_library('dl', required: false)],
)
