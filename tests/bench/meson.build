executable('wrapper_calls', 'wrapper_calls.cpp', link_with: fake_driver, dependencies: cuda_headers_dep)
