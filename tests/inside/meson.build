inside_subject = executable(
  'subject', 'subject.cpp',
  link_with: fake_driver,
  link_args: program_link_args,
  dependencies: program_deps,
  override_options: program_options,
)
