cmake_minimum_required(VERSION 3.24)
project(test_library LANGUAGES CXX)

# A project that asks for the first release must still find this one.
find_package(flashmmd 0.1 REQUIRED)
add_executable(test_library test_library.cpp)
target_link_libraries(test_library PRIVATE flashmmd::flashmmd)
target_compile_options(test_library PRIVATE -O1 -Wall -Wextra -Wshadow -Wpedantic -Werror)
