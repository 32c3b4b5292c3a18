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

# Machine code for two GPUs, neither of them the fake one, and PTX.
fat_binary = custom_target(
  input: 'programs/fill.cu',
  output: 'fill.fatbin',
  command: [
    nvcc, '-fatbin', '-gencode=arch=compute_75,code=sm_75', '-gencode=arch=compute_80,code=[sm_80,compute_80]',
    '-o', '@OUTPUT@', '@INPUT@',
  ],
)
fat_binary_dep = declare_dependency(sources: fat_binary, compile_args: '-DFAT_BINARY="@0@"'.format(fat_binary.full_path()))

subdir('unit')
subdir('table')
subdir('fake_driver')
subdir('programs')
subdir('fake_nccl')
subdir('inside')
subdir('stress')
subdir('fuzz')
subdir('sanitized')
subdir('e2e')
subdir('browser')
subdir('python')
subdir('native')
subdir('bench')
