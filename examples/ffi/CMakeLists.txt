# cmake -B build -Dfastact_DIR="$(fastact-config --cmakedir)" && cmake --build build && build/demo
cmake_minimum_required(VERSION 3.15)
project(demo C)

find_package(fastact REQUIRED)
add_executable(demo demo.c)
target_link_libraries(demo PRIVATE fastact::fastact)
