#include "analyzer/thresholds.h"
#include "analyzer/units.h"
#include "cli/text_layout.h"
#include "tests/unit/catch.h"

namespace vramscope {
namespace {

TEST_CASE("sizes are read as people type them") {
  for (const char* text :
       {"24GiB", "24 gb", " 24G ", "24Gi", "24576MB", "25769803776", "24.0 GiB"}) {
    CHECK(parse_size(text) == 24 * kGiB);
  }
  CHECK(parse_size("1.5G") == 1536 * kMiB);
  for (const char* text : {"", "GiB", "-1G", "24 gigs", "1,5G", "nan", "inf", "1e30", "24GiBs"}) {
    CHECK(!parse_size(text));
  }
}

TEST_CASE("quantities are written for reading") {
  CHECK(size_text(1023) == "1023 B");
  CHECK(size_text(kMiB - 1) == "1.0 MiB");
  CHECK(size_text(~u64{0}) == "16.0 EiB");
  CHECK(change_text(-1536) == "-1.5 KiB");
  CHECK(count_text(1'002'003, "step") == "1,002,003 steps");
  CHECK(duration_text(2460) == "41 min");
}

TEST_CASE("text from a trace cannot control the terminal") {
  CHECK(printable("größe\x1b[2J\n\xc2\x9b\x7f") == "größe\\x1b[2J\\x0a\\x9b\\x7f");
  CHECK(printable("a\x9b") == "a\xef\xbf\xbd");
}

}  // namespace
}  // namespace vramscope
