#include "analyzer/input/symbolizer.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <span>

namespace vramscope {
namespace {

using trace::u64;
using Malloced = std::unique_ptr<void, decltype(&std::free)>;

// "ns::f" for "void ns::f<int>(int) [clone .cold]": what fits on a line of the report.
std::string short_name(const char* symbol) {
  if (!std::string_view(symbol).starts_with("_Z")) return symbol;
  const Malloced demangled(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  if (demangled == nullptr) return symbol;
  std::string_view full = static_cast<const char*>(demangled.get());
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string name;
  for (int depth = 0; !full.empty(); full.remove_prefix(1)) {
    if (depth == 0 && full.starts_with(kAnonymous)) full.remove_prefix(kAnonymous.size());
    if (depth == 0 && full.starts_with("operator"))
      return name += full.substr(0, full.find('(', 9));
    if (full.empty() || (depth == 0 && full.starts_with(" [clone"))) break;
    const char letter = full[0];
    if (letter == '<' || letter == '(') ++depth;
    if (depth == 0 && letter == ' ') {
      if (full.starts_with(" const")) {
        full.remove_prefix(5);
      } else {
        name.clear();  // That was the return type.
      }
    } else if (depth == 0) {
      name.push_back(letter);
    }
    if (letter == '>' || letter == ')') --depth;
  }
  return name;
}

// One pass over the table. libdw's own look-up makes a pass for each address, and PyTorch's
// libraries have a million symbols.
void add_function_names(Dwfl_Module* module, Locations& locations) {
  const int count = dwfl_module_getsymtab(module);
  for (int index = 1; index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr start = 0;
    const char* name =
        dwfl_module_getsym_info(module, index, &symbol, &start, nullptr, nullptr, nullptr);
    if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
    for (auto at = locations.lower_bound(start);
         at != locations.end() && at->first - start < symbol.st_size; ++at) {
      if (at->second.empty()) at->second.push_back({short_name(name)});
    }
  }
}

std::string function_name(Dwarf_Die* function) {
  Dwarf_Attribute attribute;
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_name}) {
    if (const char* text = dwarf_formstring(dwarf_attr_integrate(function, name, &attribute))) {
      return short_name(text);
    }
  }
  return {};
}

std::string path_in(Dwarf_Die* unit, const char* file) {
  Dwarf_Attribute attribute;
  const char* directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
  if (file == nullptr) return {};
  return (std::filesystem::path(directory != nullptr ? directory : "") / file).lexically_normal();
}

u64 number_of(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
  return value;
}

// Appends the inlined calls at the address, outermost first.
void find_inlined(Dwarf_Die* scope, u64 address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int status = dwarf_child(scope, &child); status == 0;
       status = dwarf_siblingof(&child, &child)) {
    if (dwarf_haspc(&child, address) != 1) continue;
    if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) calls.push_back(child);
    find_inlined(&child, address, calls);
    return;
  }
}

void add_lines(Dwarf_Die* unit, Dwarf_Die* function, u64 address,
               std::vector<SourceLocation>& chain) {
  Dwarf_Line* row = dwarf_getsrc_die(unit, address);
  Dwarf_Files* files = nullptr;
  if (row == nullptr || dwarf_getsrcfiles(unit, &files, nullptr) != 0) return;
  if (chain.empty()) chain.push_back({function_name(function)});
  chain.resize(1);
  std::vector<Dwarf_Die> calls;
  find_inlined(function, address, calls);
  for (Dwarf_Die& call : calls) {
    chain.back().file =
        path_in(unit, dwarf_filesrc(files, number_of(&call, DW_AT_call_file), nullptr, nullptr));
    chain.back().line = number_of(&call, DW_AT_call_line);
    chain.push_back({function_name(&call)});
  }
  int line = 0;
  dwarf_lineno(row, &line);
  chain.back().file = path_in(unit, dwarf_linesrc(row, nullptr, nullptr));
  chain.back().line = line;
}

template <class Visit>
void for_each_address_in(Dwarf_Die* die, Locations& locations, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
    if (start == 0) continue;  // Code that the linker discarded.
    for (auto at = locations.lower_bound(start); at != locations.end() && at->first < end; ++at) {
      visit(*at);
    }
  }
}

// Walks the units itself, because clang writes no address index and libdw needs one.
void add_lines(Dwfl_Module* module, Locations& locations) {
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    bool wanted = false;
    for_each_address_in(unit, locations, [&](auto&) { wanted = true; });
    if (!wanted) continue;
    auto on_function = [&](Dwarf_Die* function) {
      for_each_address_in(function, locations, [&](auto& entry) {
        add_lines(unit, function, entry.first, entry.second);
      });
    };
    dwarf_getfuncs(
        unit,
        [](Dwarf_Die* function, void* visit) {
          (*static_cast<decltype(on_function)*>(visit))(function);
          return static_cast<int>(DWARF_CB_OK);
        },
        &on_function, 0);
  }
}

void read_binary(const std::string& path, const std::string& build_id, bool with_lines,
                 Locations& locations) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  unsetenv("DEBUGINFOD_URLS");  // Or libdw would fetch debug files over the network.
  static constexpr Dwfl_Callbacks kWithDebugFiles{.find_debuginfo = dwfl_standard_find_debuginfo};
  static constexpr Dwfl_Callbacks kAlone{.find_debuginfo = [](Dwfl_Module*, void**, const char*,
                                                              Dwarf_Addr, const char*, const char*,
                                                              GElf_Word, char**) { return -1; }};
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> session(
      dwfl_begin(with_lines ? &kWithDebugFiles : &kAlone), dwfl_end);
  Dwfl_Module* module = dwfl_report_elf(session.get(), "", path.c_str(), -1, 0, true);
  dwfl_report_end(session.get(), nullptr, nullptr);
  if (module == nullptr) return;

  const unsigned char* bits = nullptr;
  GElf_Addr note_address = 0;
  const int size = std::max(0, dwfl_module_build_id(module, &bits, &note_address));
  if (std::string_view(reinterpret_cast<const char*>(bits), size) != build_id) return;
  add_function_names(module, locations);
  if (with_lines) add_lines(module, locations);
}

}  // namespace

const Locations& Symbolizer::locate(const std::string& path, const std::string& build_id,
                                    const std::set<u64>& addresses, bool with_lines) {
  Locations& known = known_[{path, build_id}];
  Locations fresh;
  for (const u64 address : addresses) {
    if (!known.contains(address)) fresh[address];
  }
  if (!fresh.empty()) read_binary(path, build_id, with_lines, fresh);
  known.merge(fresh);
  return known;
}

}  // namespace vramscope
