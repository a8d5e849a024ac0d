# Builds the C core as the library `mote`. With MOTE_PYTHON it also builds the Python extension.
cmake_minimum_required(VERSION 3.20)
project(motevm C)

option(MOTE_PYTHON "Build the Python extension" OFF)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

add_subdirectory(csrc)

if(MOTE_PYTHON)
    find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
    set(generator ${CMAKE_CURRENT_SOURCE_DIR}/csrc/python/generate.py)
    add_custom_command(
        OUTPUT _core.c
        COMMAND Python::Interpreter ${generator} _core.c
        DEPENDS ${generator} csrc/include/mote.h)
    Python_add_library(_core MODULE ${CMAKE_CURRENT_BINARY_DIR}/_core.c)
    # cffi's code keeps to Python's stable ABI, so one wheel serves every version.
    set_target_properties(_core PROPERTIES SUFFIX .abi3.so)
    set_target_properties(mote PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
    target_link_libraries(_core PRIVATE mote)
    install(TARGETS _core DESTINATION motevm)
else()
    install(TARGETS mote)
    install(FILES csrc/include/mote.h TYPE INCLUDE)
endif()
