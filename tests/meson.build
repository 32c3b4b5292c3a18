gtest_dep = dependency('gtest_main')
