# The tests assert on the frames of these, so they are built the same way whatever the build's own options.
subject_options = ['optimization=2', 'debug=true', 'b_sanitize=none', 'b_lto=false', 'b_coverage=false']
subject_args = ['-fno-optimize-sibling-calls', '-U_FORTIFY_SOURCE']
is_arm = host_machine.cpu_family() == 'aarch64'
# Each processor's usual way: Arm's compilers keep frame records at every level of optimisation.
subject_args += is_arm ? [] : ['-fomit-frame-pointer']

native_subject = []
variants = is_arm ? {'': ['-mbranch-protection=none'], '_signed': ['-mbranch-protection=standard']} : {'': []}
foreach suffix, options : variants
  native_subject += executable(
    'native_subject' + suffix, 'subject.cpp',
    cpp_args: subject_args + options,
    dependencies: [dependency('threads'), cpp.find_library('dl', required: false)],
    override_options: subject_options,
  )
endforeach

native_plugins = []
foreach name, variant : {
  'plain': {'compile': [], 'id': 'sha1'},
  'rebuilt': {'compile': [], 'id': '0x0123456789abcdef'},
  'anonymous': {'compile': [], 'id': 'none'},
  'dwarf4': {'compile': ['-gdwarf-4'], 'id': 'sha1'},
}
  native_plugins += shared_module(
    name, 'plugin.cpp',
    name_prefix: '',
    cpp_args: subject_args + variant['compile'],
    link_args: '-Wl,--build-id=' + variant['id'],
    override_options: subject_options,
  )
endforeach

native_test = executable(
  'native_test', 'child.cpp', 'symbolizer_test.cpp', 'threads_test.cpp',
  cpp_args: [
    '-DSUBJECT_FOLDER="@0@"'.format(meson.current_build_dir()),
    '-DOBJCOPY="@0@"'.format(find_program('objcopy').full_path()),
  ],
  dependencies: [gtest_dep, native_dep],
  override_options: folder_options + 'optimization=0',
)
test('native', native_test, depends: [native_subject, native_plugins], timeout: 120)
