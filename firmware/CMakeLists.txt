# Firmware for one board (MOTE_BOARD) with one kind of processor (MOTE_ARCHITECTURE).
#
# By itself it builds the core, `server` and `empty`. With MOTE_MODEL, a folder that holds a
# generated model.c, it builds `once` and `checked` against the core library MOTE_CORE.
cmake_minimum_required(VERSION 3.20)
project(firmware C)

set(CMAKE_C_STANDARD 99)
set(CMAKE_EXECUTABLE_SUFFIX .elf)
set(here ${CMAKE_CURRENT_SOURCE_DIR})

function(add_firmware name)
    add_executable(${name})
    target_include_directories(${name} PRIVATE runner ../csrc/include ../csrc/vm)
    target_compile_options(${name} PRIVATE -Wall -Wextra -ffunction-sections -fdata-sections)
    target_link_options(${name} PRIVATE -Wl,--gc-sections)
    if(MOTE_ARCHITECTURE STREQUAL linux)
        target_sources(${name} PRIVATE linux/board.c)
        target_compile_definitions(${name} PRIVATE MOTE_REGION_BYTES=${MOTE_REGION_BYTES})
        target_link_options(${name} PRIVATE -static)
    else()
        target_sources(${name} PRIVATE ${MOTE_ARCHITECTURE}/startup.c runner/board.c)
        target_link_options(${name} PRIVATE -nostartfiles -Wl,--no-warn-rwx-segments
                            -T${here}/boards/${MOTE_BOARD}/memory.ld -T${here}/runner/sections.ld)
    endif()
    target_sources(${name} PRIVATE ${ARGN})
endfunction()

if(MOTE_MODEL)
    foreach(name once checked)
        add_firmware(${name} runner/once.c runner/print.c ${MOTE_MODEL}/model.c)
        target_link_libraries(${name} PRIVATE ${MOTE_CORE} m)
    endforeach()
    target_compile_definitions(checked PRIVATE MOTE_CHECKED)
else()
    add_subdirectory(../csrc core)
    add_firmware(server runner/server.c)
    target_link_libraries(server PRIVATE mote)
    add_firmware(empty runner/empty.c runner/print.c)
endif()
