# The library under each sanitizer, for scripts/sanitize. Both carry the command as this build has it.
if get_option('b_sanitize') == 'none' or cpp.get_id() != 'clang'
  subdir_done()
endif

# A sanitizer calls dlsym before it is ready, so that hook is left out. And it knows nothing of a clone that shares a
# thread's variables, so what runs in one is left unchecked.
checked_sources = python_walker_sources + files('../../shim/record/settings.cpp')
unchecked_sources = []
foreach source : shim_files
  if fs.name(source) in ['attendant.cpp', 'collector.cpp', 'thread_hold.cpp']
    unchecked_sources += source
  elif fs.name(source) != 'dlsym.cpp'
    checked_sources += source
  endif
endforeach
unchecked = static_library(
  'unchecked', unchecked_sources, embedding,
  cpp_args: shim_args,
  include_directories: root_includes,
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'optimization=2'],
)

runtime_folder = run_command(cpp.cmd_array(), '-print-runtime-dir', check: true).stdout().strip()
# clang's runtime for TSan cannot be preloaded. GCC's can, and takes the same calls, but not the newest DWARF.
runtimes = {
  'address': ['-shared-libsan', '-Wl,-rpath,' + runtime_folder],
  'thread': ['-fno-sanitize-link-runtime', '-ltsan'],
}
foreach name, sanitizers : {'address': 'address,undefined', 'thread': 'thread'}
  shared_library(
    'cuhang-' + name, checked_sources, generated,
    objects: unchecked.extract_all_objects(recursive: false),
    cpp_args: shim_args + '-gdwarf-4',
    link_args: shim_link_args + runtimes[name],
    link_depends: generated[1],
    include_directories: root_includes,
    dependencies: [dependency('threads'), cpp.find_library('dl', required: false)],
    gnu_symbol_visibility: 'hidden',
    override_options: ['b_sanitize=' + sanitizers],
  )
endforeach
