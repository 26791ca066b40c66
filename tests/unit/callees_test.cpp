#include "trace/callees.h"

#include "tests/unit/catch.h"

namespace vramscope::trace {
namespace {

TEST_CASE("callees are found again, and forgetting them gives their room back") {
  Callees callees;
  for (std::uint32_t place = 1; place <= 1000; ++place) callees.slot(0, place) = place;
  for (std::uint32_t place = 1; place <= 1000; ++place) REQUIRE(callees.slot(0, place) == place);
  callees.forget(1001);
  CHECK(callees.bytes() == 0);
  CHECK(callees.slot(0, 7) == 0);
}

}  // namespace
}  // namespace vramscope::trace
