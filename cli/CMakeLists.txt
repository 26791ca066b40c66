add_library(vramscope_render STATIC json.cpp text.cpp text_layout.cpp)
target_link_libraries(vramscope_render PUBLIC vramscope_analyzer PRIVATE nlohmann_json::nlohmann_json)

add_executable(vramscope_cli main.cpp child.cpp environment.cpp output.cpp run.cpp)
set_target_properties(vramscope_cli PROPERTIES OUTPUT_NAME vramscope)
target_compile_definitions(vramscope_cli PRIVATE VRAMSCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(vramscope_cli PRIVATE vramscope_render CLI11::CLI11)
add_dependencies(vramscope_cli vramscope simulated_driver simulated_nvml simulated_runtime)
