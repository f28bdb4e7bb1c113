cmake_minimum_required(VERSION 3.24)
project(two_samples LANGUAGES CXX)

find_package(flashmmd 0.2 REQUIRED)
add_executable(two_samples two_samples.cpp)
target_link_libraries(two_samples PRIVATE flashmmd::flashmmd)
