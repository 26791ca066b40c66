set(TEST_DIR ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${TEST_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${TEST_DIR})

add_library(test_support STATIC support/trace_builder.cpp support/workloads.cpp)
target_link_libraries(test_support PUBLIC vramscope_render)
add_executable(dump_stacks support/dump_stacks.cpp)
target_link_libraries(dump_stacks PRIVATE vramscope_analyzer nlohmann_json::nlohmann_json)
add_executable(accuracy support/accuracy.cpp)
target_link_libraries(accuracy PRIVATE test_support)

find_package(Catch2 REQUIRED)
add_executable(unit_tests
  unit/callees_test.cpp
  unit/columns_test.cpp unit/ledger_test.cpp unit/origin_test.cpp unit/stream_test.cpp
  unit/text_test.cpp unit/verdict_test.cpp unit/writer_test.cpp
  ${PROJECT_SOURCE_DIR}/interpose/writer.cpp)
target_link_libraries(unit_tests PRIVATE test_support Threads::Threads)
if(Catch2_VERSION VERSION_LESS 3)
  file(CONFIGURE OUTPUT catch_main.cpp
       CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
  target_sources(unit_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/catch_main.cpp)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/catch_main.cpp PROPERTIES COMPILE_OPTIONS -O0)
  target_link_libraries(unit_tests PRIVATE Catch2::Catch2)
else()
  target_link_libraries(unit_tests PRIVATE Catch2::Catch2WithMain)
endif()

# What the end-to-end tests trace.
add_compile_options(-g)
set(CMAKE_CXX_VISIBILITY_PRESET default)

# add_stand_in(TARGET SOURCE FILE_NAME): a library in a folder of its own.
function(add_stand_in target source name)
  add_library(${target} SHARED stand_ins/${source})
  target_link_libraries(${target} PRIVATE cuda_headers)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic)
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${TEST_DIR}/${target})
endfunction()
add_stand_in(minimal_driver minimal_driver.cpp libcuda.so.1)
add_stand_in(resolving_driver resolving_driver.cpp libcuda.so.1)
add_stand_in(future_python future_python.cpp libpython3.99.so)
add_stand_in(shim shim.cpp shim.so)
add_stand_in(slow_constructor slow_constructor.cpp plugin.so)
add_stand_in(old_c10 old_c10.cpp libc10.so)
foreach(major 12 13)
  add_stand_in(runtime${major} runtime.cpp libcudart.so.${major})
  target_compile_definitions(runtime${major} PRIVATE MAJOR=${major})
  target_link_options(runtime${major} PRIVATE LINKER:--default-symver)
  add_stand_in(plugin${major} plugin.cpp plugin.so)
  target_link_libraries(plugin${major} PRIVATE runtime${major})
endforeach()

function(add_program name)
  add_executable(${name} programs/${name}.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/interpose/include)
  target_link_libraries(${name} PRIVATE cuda_headers Threads::Threads ${CMAKE_DL_LIBS} ${ARGN})
endfunction()
add_program(driver_cases simulated_driver)
add_program(hazards simulated_driver)
add_program(native_stacks simulated_driver)
add_program(loader_cases)
add_program(old_torch old_c10)
add_program(allocation_loop minimal_driver)
set_target_properties(driver_cases hazards native_stacks PROPERTIES SKIP_BUILD_RPATH ON)
set_target_properties(hazards PROPERTIES ENABLE_EXPORTS ON)

if(NVCC AND CUDART_LIBRARY)
  add_program(runtime_cases ${CUDART_LIBRARY})
  add_nvcc_program(${TEST_DIR}/static_runtime programs/static_runtime.cu static)
endif()
