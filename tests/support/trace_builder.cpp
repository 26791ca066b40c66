#include "tests/support/trace_builder.h"

#include <fstream>

#include "trace/chunk.h"

namespace vramscope::test {

TemporaryDirectory::TemporaryDirectory()
    : path_(std::filesystem::temp_directory_path() / ("vramscope-test-" + trace::new_run_id())) {
  std::filesystem::create_directory(path_);
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

TraceBuilder::TraceBuilder() : bytes_(trace::bytes_of(trace::FileHeader{.created_us = 1})) {
  add(trace::Process{.pid = 100});
  add(trace::Driver{13000});
}

trace::TextId TraceBuilder::text(const std::string& value) {
  const auto [entry, added] = texts_.try_emplace(value, texts_.size() + 1);
  if (added) facts_.add(trace::Text{entry->second}, {}, value);
  return entry->second;
}

trace::StackId TraceBuilder::frame(trace::StackId caller, const std::string& file,
                                   const std::string& function, u64 line) {
  const trace::PythonFrame defined{frames_.size() + 1, caller, text(file), text(function), line};
  const auto [entry, added] =
      frames_.try_emplace({caller, defined.file, defined.function, line}, defined.id);
  if (added) add(defined);
  return entry->second;
}

void TraceBuilder::end_chunk(bool last) {
  trace::append_chunk(bytes_, {.type = trace::ChunkType::kFacts}, facts_.take());
  trace::append_chunk(bytes_,
                      {.type = trace::ChunkType::kTimeline,
                       .last = last ? 1U : 0U,
                       .begin = chunks_,
                       .end = chunks_ + 1},
                      timeline_.take());
  ++chunks_;
}

std::filesystem::path TraceBuilder::write() {
  end_chunk(true);
  std::filesystem::path path = directory_.path() / "run.100.0.stream";
  std::ofstream(path, std::ios::binary) << bytes_;
  return path;
}

}  // namespace vramscope::test
