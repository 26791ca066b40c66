#include "cli/text_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace vramscope {
namespace {

constexpr std::size_t kLabelWidth = 16;

std::size_t columns(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

// A size stays with its unit.
std::size_t next_break(std::string_view text, std::size_t from) {
  const std::size_t space = text.find(' ', from);
  const bool before_unit = space != std::string_view::npos && space + 4 <= text.size() &&
                           text.substr(space + 2, 2) == "iB";
  return before_unit ? next_break(text, space + 1) : space;
}

}  // namespace

std::string printable(std::string_view text) {
  using Json = nlohmann::json;
  const std::string valid =
      Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
  std::string shown;
  for (std::size_t i = 0; i < valid.size(); ++i) {
    const auto byte = static_cast<unsigned char>(valid[i]);
    const bool c1_control = byte == 0xc2 && static_cast<unsigned char>(valid[i + 1]) < 0xa0;
    if (byte < 0x20 || byte == 0x7f || c1_control) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(valid[c1_control ? ++i : i]));
    } else {
      shown.push_back(valid[i]);
    }
  }
  return shown;
}

void Page::put(std::string_view text, Ink ink) {
  constexpr std::array kCodes{"", "1", "1;31", "1;33", "1;32", "2"};
  if (style_.colour && ink != Ink::kPlain) {
    out_ += fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<std::size_t>(ink)], text);
  } else {
    out_ += text;
  }
}

void Page::wrap(std::string_view text, std::size_t column, std::size_t indent, Ink ink) {
  const std::string safe = printable(text);
  std::string_view rest = safe;
  while (column + columns(rest) > style_.width) {
    std::size_t cut = next_break(rest, 1);
    for (std::size_t next = cut;
         next != std::string_view::npos && column + columns(rest.substr(0, next)) <= style_.width;
         next = next_break(rest, next + 1)) {
      cut = next;
    }
    if (cut == std::string_view::npos) break;
    put(rest.substr(0, rest.find_last_not_of(' ', cut) + 1), ink);
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(' ', cut)));
    out_ += "\n" + std::string(indent, ' ');
    column = indent;
  }
  put(rest, ink);
  out_ += "\n";
}

void Page::heading(std::string_view title, Ink ink, std::string_view text) {
  put(title, ink);
  out_ += "   ";
  wrap(text, title.size() + 3, 2, Ink::kPlain);
}

void Page::field(std::string_view label, std::string_view text, Ink ink) {
  put(fmt::format("  {:<{}}", label, kLabelWidth - 2), Ink::kFaint);
  wrap(text, kLabelWidth, kLabelWidth, ink);
}

std::string Page::clipped_to_field(std::string_view text) const {
  if (kLabelWidth + columns(text) <= style_.width) return std::string(text);
  text = text.substr(0, style_.width - kLabelWidth - 3);
  return std::string(text.substr(0, text.find_last_of(" ,(.") + 1)) + "...";
}

void Page::line(std::string_view text, Ink ink) { wrap(text, 0, 2, ink); }

void Page::gap() {
  if (!out_.empty() && !out_.ends_with("\n\n")) out_ += "\n";
}

}  // namespace vramscope
