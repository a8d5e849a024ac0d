set(mote_sources
@sources
)

# Link-time optimisation cannot see into the kernels that are written in assembly.
set(mote_options -O2 -fno-fast-math -ffp-contract=off -fno-math-errno -fno-lto
                 -ffunction-sections -fdata-sections)
