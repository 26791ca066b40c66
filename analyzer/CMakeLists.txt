add_library(vramscope_analyzer STATIC
  analyze.cpp job.cpp units.cpp
  input/annotate.cpp input/facts.cpp input/origin.cpp input/run.cpp input/symbolizer.cpp
  replay/cycles.cpp replay/epochs.cpp replay/replay.cpp replay/series.cpp
  replay/sites.cpp replay/snapshot.cpp replay/stack_tree.cpp replay/survey.cpp
  diagnosis/case.cpp diagnosis/consumers.cpp diagnosis/memory_report.cpp diagnosis/growth.cpp diagnosis/growth_findings.cpp diagnosis/out_of_memory.cpp
  diagnosis/pool_findings.cpp diagnosis/process.cpp diagnosis/trend.cpp)
target_link_libraries(vramscope_analyzer
  PUBLIC vramscope_trace fmt::fmt tsl::robin_map PRIVATE ${DW_LIBRARY} ${ELF_LIBRARY})
