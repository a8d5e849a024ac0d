# The library `mote`, for one kernel family.
set(MOTE_FAMILY portable CACHE STRING "The folder of csrc/kernels to use")

file(GLOB sources CONFIGURE_DEPENDS vm/*.c ops/*.c kernels/${MOTE_FAMILY}/*.c)
file(GLOB fallbacks CONFIGURE_DEPENDS kernels/portable/*.c)
foreach(fallback ${fallbacks})
    get_filename_component(name ${fallback} NAME)
    if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${MOTE_FAMILY}/${name})
        list(APPEND sources ${fallback})
    endif()
endforeach()

add_library(mote STATIC ${sources})
set_target_properties(mote PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_include_directories(mote PUBLIC include PRIVATE kernels/${MOTE_FAMILY})
# A fused multiply-add would change the bits of quantising and warping from target to target.
target_compile_options(mote PRIVATE -Wall -Wextra -ffp-contract=off -fno-math-errno
                                    -ffunction-sections -fdata-sections)
target_link_libraries(mote PUBLIC m)
