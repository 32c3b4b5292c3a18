# What is installed besides the command and the library.
share = wheel ? get_option('datadir') / 'share' : get_option('datadir')
api = meson.project_source_root() / 'shim/api'
docs = meson.project_source_root() / 'docs'

install_data(api / 'cuhang.h', install_dir: wheel ? get_option('datadir') / 'include' : get_option('includedir'))
install_data(docs / 'cuhang.1', install_dir: wheel ? share / 'man/man1' : get_option('mandir') / 'man1')
install_data('../../README.md', '../../CHANGELOG.md', '../../LICENSE', '../../NOTICE', install_dir: share / 'doc/cuhang')
install_subdir(docs, install_dir: share / 'doc/cuhang', exclude_files: 'cuhang.1')
if get_option('licences') != ''
  install_subdir(get_option('licences'), install_dir: share / 'doc/cuhang')
endif

python_module = files(api / 'cuhang/__init__.py', api / 'cuhang/py.typed')
if wheel
  import('python').find_installation().install_sources(python_module, subdir: 'cuhang')
  # `pip install --target` drops what a wheel puts into lib/.
  custom_target(
    input: library,
    output: 'libcuhang.so',
    command: ['cp', '@INPUT@', '@OUTPUT@'],
    install: true,
    install_dir: get_option('datadir') / 'libexec/cuhang',
  )
else
  install_data(python_module, install_dir: share / 'cuhang/python/cuhang')
  # The loader finds a bare LD_PRELOAD=libcuhang.so in /usr/local only through its cache.
  meson.add_install_script('sh', '-c', 'test -n "$DESTDIR" || test ! -w /etc || PATH=$PATH:/sbin ldconfig')
endif
