# Python wheels rename their private copies of the runtime, but those keep its symbol version.
stand_in_runtimes = {}
foreach name, major : {'v11': '11.0', 'v12': '12', 'v13': '13', 'v13_copy': '13'}
  versions = configure_file(input: 'stand_in.map.in', output: name + '.map', configuration: {'MAJOR': major})
  runtime = shared_library(
    'cudart_' + name, 'stand_in.cpp',
    cpp_args: '-DRUNTIME_NAME="@0@"'.format(name),
    link_args: '-Wl,--version-script=' + meson.current_build_dir() / name + '.map',
    link_depends: versions,
    link_with: fake_driver,
    dependencies: cuda_headers_dep,
    override_options: program_options,
  )
  stand_in_runtimes += {name: runtime}
  test_programs += shared_module('client_' + name, 'client.cpp', link_with: runtime, dependencies: cuda_headers_dep)
endforeach

test_programs += [
  executable('load_clients', 'load_clients.cpp', dependencies: program_deps),
  executable(
    'stuck_in_runtime', 'stuck_in_runtime.cpp',
    link_with: [stand_in_runtimes['v13'], fake_driver],
    dependencies: program_deps,
    override_options: program_options,
  ),
]

# Linked as nvcc would link them. NVIDIA's wheels have the shared runtime only under its full name.
toolkit_libraries = [toolkit_root / 'lib64', toolkit_root / 'lib']
cuda_major = cpp.get_define('CUDA_VERSION', prefix: '#include <cuda.h>', dependencies: cuda_headers_dep).to_int() / 1000
foreach linkage, file : {'static': 'libcudart_static.a', 'shared': 'libcudart.so.@0@'.format(cuda_major)}
  link_args = program_link_args + ['-l:' + file, '-lrt']
  foreach folder : toolkit_libraries
    link_args += '-L' + folder
  endforeach
  test_programs += executable(
    'real_runtime_' + linkage, 'real_runtime.cpp',
    link_args: link_args,
    build_rpath: ':'.join(toolkit_libraries),
    dependencies: program_deps,
    override_options: program_options,
  )
endforeach
