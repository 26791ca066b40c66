#include "trace/stream.h"

#include <fstream>
#include <random>
#include <sstream>

#include "cli/render.h"
#include "tests/support/trace_builder.h"
#include "tests/unit/catch.h"

namespace vramscope::test {
namespace {

std::string contents(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

Report analyze_bytes(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return analyze(path, {});
}

std::filesystem::path write_ten_chunks(TraceBuilder& trace) {
  for (u64 step = 0; step < 100; ++step) {
    trace.add(trace::Alloc{4096, 512, TraceBuilder::kGpu, Memory::kDevice, trace.line(1)});
    trace.add(trace::Free{4096});
    if (step % 10 == 9 && step != 99) trace.end_chunk();
  }
  return trace.write();
}

TEST_CASE("a stream cut anywhere gives the chunks before the cut, and is not complete") {
  TraceBuilder trace;
  const auto path = write_ten_chunks(trace);
  const std::string whole = contents(path);
  u64 seen = 0;
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const Report report = analyze_bytes(path, whole.substr(0, size));
    REQUIRE(!report.complete);
    REQUIRE(report.verdict == "inconclusive");
    REQUIRE(report.processes[0].driver_allocations >= seen);
    seen = report.processes[0].driver_allocations;
  }
  CHECK(seen == 90);
  CHECK(analyze_bytes(path, whole).verdict == "healthy");
}

TEST_CASE("damage to any byte of a chunk is noticed") {
  TraceBuilder trace;
  const auto path = write_ten_chunks(trace);
  const std::string whole = contents(path);
  for (std::size_t at = sizeof(trace::FileHeader); at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    REQUIRE(!analyze_bytes(path, damaged).complete);
  }
}

TEST_CASE("a later format is refused by name") {
  TraceBuilder trace;
  const auto path = trace.write();
  std::string bytes = contents(path);
  bytes[offsetof(trace::FileHeader, version)] = 99;
  std::string message;
  try {
    analyze_bytes(path, bytes);
  } catch (const trace::Error& error) {
    message = error.what();
  }
  CHECK(message.ends_with("has format version 99, which needs a newer vramscope"));
}

template <class Event>
void add_random(TraceBuilder& trace, std::mt19937_64& random) {
  trace::Fields<Event> fields;
  for (u64& field : fields) field = random() % 40 == 0 ? random() : random() % 6;
  trace.add(std::bit_cast<Event>(fields), random() % 3);
}

TEST_CASE("events that make no sense still give a report") {
  using Adder = void (*)(TraceBuilder&, std::mt19937_64&);
#define VRAMSCOPE_ADDER(Event) add_random<trace::Event>,
  const std::vector<Adder> adders{VRAMSCOPE_EVENTS(VRAMSCOPE_ADDER)};
  for (u64 seed = 0; seed < 500; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<Adder> chosen{add_random<trace::Alloc>, add_random<trace::TensorAlloc>};
    for (u64 i = random() % 30; i > 0; --i) chosen.push_back(adders[random() % adders.size()]);
    TraceBuilder trace;
    for (u64 line = 1; line < 4; ++line) trace.line(line);
    for (int i = 0; i < 600; ++i) chosen[random() % chosen.size()](trace, random);
    const Report report = trace.analyze({.all_errors = true});
    REQUIRE(render_json(report).find(report.verdict) != std::string::npos);
    REQUIRE(render_text(report, {.full = true}).find("Trace: ") != std::string::npos);
  }
}

}  // namespace
}  // namespace vramscope::test
