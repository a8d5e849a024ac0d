# add_subdirectory() this folder and link mote::models. It is also an ESP-IDF component.
include("${CMAKE_CURRENT_LIST_DIR}/sources.cmake")

if(ESP_PLATFORM)
    idf_component_register(SRCS ${mote_sources} INCLUDE_DIRS src)
    target_compile_options(${COMPONENT_LIB} PRIVATE ${mote_options})
    return()
endif()

cmake_minimum_required(VERSION 3.16)
project(mote_models C)

add_library(mote_models STATIC ${mote_sources})
add_library(mote::models ALIAS mote_models)
target_include_directories(mote_models PUBLIC src)
target_compile_features(mote_models PRIVATE c_std_99)
target_compile_options(mote_models PRIVATE ${mote_options})
target_link_libraries(mote_models PUBLIC m)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    add_executable(example examples/main.c)
    target_link_libraries(example PRIVATE mote::models)
endif()
