#include "analyzer/input/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "trace/stream.h"

namespace vramscope {
namespace {

namespace fs = std::filesystem;

struct Candidate {
  Run run;
  trace::u64 created_us = 0;
};

// A file that cannot say when it was made counts as new, so that its error is not passed over for
// an older run's report.
trace::u64 created_us(const fs::path& path) {
  try {
    const trace::u64 created = trace::read_file_header(path).created_us;
    if (created != 0) return created;
  } catch (const trace::Error&) {  // NOLINT(bugprone-empty-catch): opening its run reports it.
  }
  std::error_code ignored;
  const auto written = std::chrono::file_clock::to_sys(fs::last_write_time(path, ignored));
  return std::chrono::duration_cast<std::chrono::microseconds>(written.time_since_epoch()).count();
}

std::vector<fs::path> files_of(const fs::path& trace) {
  std::error_code error;
  if (fs::is_regular_file(trace, error)) {
    if (trace.extension() == trace::kStreamSuffix) return {trace};
    throw trace::Error(fmt::format(
        "{} is not a trace: a trace is the directory that `vramscope run` wrote", trace.string()));
  }
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(trace, error)) {
    const fs::path suffix = entry.path().extension();
    // Archives made on a Mac add a hidden twin of each file.
    if ((suffix == trace::kStreamSuffix || suffix == trace::kCommandSuffix) &&
        !entry.path().filename().string().starts_with('.')) {
      files.push_back(entry.path());
    }
  }
  if (error) throw trace::Error(fmt::format("cannot read {}: {}", trace.string(), error.message()));
  std::ranges::sort(files);
  return files;
}

}  // namespace

Run find_run(const fs::path& trace, const std::string& id) {
  std::map<std::string, Candidate> by_id;
  for (const fs::path& file : files_of(trace)) {
    const std::string name = file.filename();
    const std::string run_id = name.substr(0, name.find('.'));
    Candidate& candidate = by_id[run_id];
    candidate.run.id = run_id;
    if (file.extension() == trace::kCommandSuffix) {
      candidate.run.command = file;
    } else {
      candidate.run.streams.push_back(file);
    }
    candidate.created_us = std::max(candidate.created_us, created_us(file));
  }
  if (by_id.empty()) {
    throw trace::Error(fmt::format("{} is not a trace: it holds no {} file", trace.string(),
                                   trace::kStreamSuffix));
  }

  std::vector<const Candidate*> newest_first;
  newest_first.reserve(by_id.size());
  for (const auto& [name, candidate] : by_id) newest_first.push_back(&candidate);
  std::ranges::stable_sort(newest_first, std::greater(), &Candidate::created_us);
  if (!id.empty() && !by_id.contains(id)) {
    throw trace::Error(fmt::format("{} holds no run named {}; its newest is {}", trace.string(), id,
                                   newest_first[0]->run.id));
  }
  Run run = id.empty() ? newest_first[0]->run : by_id[id].run;
  for (const Candidate* candidate : newest_first) {
    if (candidate->run.id != run.id) run.others.push_back(candidate->run.id);
  }
  return run;
}

}  // namespace vramscope
