gtest_dep = dependency('gtest_main')

# The product needs no CUDA Toolkit. The tests take the driver's headers and a real runtime from one.
toolkit_root = get_option('toolkit')
if toolkit_root == ''
  nvcc = find_program('nvcc', required: false)
  if not nvcc.found()
    error('The tests need a CUDA Toolkit: put nvcc on PATH, or give -Dtoolkit=FOLDER or -Dtests=false')
  endif
  toolkit_root = fs.parent(fs.parent(nvcc.full_path()))
  if not fs.is_file(toolkit_root / 'include/cuda.h')
    toolkit_root = fs.parent(fs.parent(run_command('realpath', nvcc.full_path(), check: true).stdout().strip()))
  endif
else
  nvcc = find_program(toolkit_root / 'bin/nvcc')
endif

# `-isystem /usr/include` would break the C++ library's own headers.
cuda_headers_dep = declare_dependency(compile_args: toolkit_root == '/usr' ? [] : ['-isystem' + toolkit_root / 'include'])
cpp.has_header('cuda.h', dependencies: cuda_headers_dep, required: true)

subdir('unit')
subdir('table')
subdir('fake_driver')
subdir('programs')
subdir('e2e')
subdir('python')
subdir('native')
subdir('bench')
