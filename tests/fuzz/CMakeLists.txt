# Each fuzz_NAME.c is a libFuzzer target. `run` builds them; other builds only tell the linter how.
add_library(fuzz_support STATIC EXCLUDE_FROM_ALL
  bulk_guard.c daemon.c exports.c files.c fuzz.c json_mutator.c plans.c)
target_link_libraries(fuzz_support PUBLIC server)
target_link_options(fuzz_support PUBLIC
  LINKER:--wrap=bulk_reserve,--wrap=bulk_release,--undefined=__wrap_bulk_reserve)

warpq_sources(targets fuzz_*.c)
foreach(target IN LISTS targets)
  get_filename_component(name ${target} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${target})
  target_link_libraries(${name} PRIVATE fuzz_support -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_messages PRIVATE ../../server/options.c)
target_link_options(fuzz_messages PRIVATE LINKER:--wrap=uv_tcp_nodelay)
target_sources(fuzz_ptx PRIVATE ../../worker/compile/ptx.c ../../worker/compile/ptx_scanner.c)
