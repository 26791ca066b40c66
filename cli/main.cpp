// The command line.
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "analyzer/analyze.h"
#include "analyzer/units.h"
#include "cli/output.h"
#include "cli/run.h"
#include "simulator/settings.h"
#include "trace/stream.h"

namespace vramscope {
namespace {

constexpr int kUsageOrInputError = 2;

constexpr const char* kExamples = R"(Examples:
  vramscope run -- python train.py                   trace a job, and print the verdict
  vramscope run --simulate=24GiB -- python train.py  the same on a machine with no GPU
  vramscope report TRACE --full                      every finding, with whole stacks
  vramscope report TRACE --format json -o report.json)";

void parse_since(const std::string& text, Options& options) {
  double value = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  const std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(end));
  const std::map<std::string, double> seconds_in{{"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  if (!(value >= 0 && value < 1e9) || !(unit.empty() || seconds_in.contains(unit))) {
    throw trace::Error(fmt::format(
        "--since {} is neither a step, such as 100, nor a time, such as 90s, 5m or 1h", text));
  }
  if (unit.empty()) {
    options.since_step = static_cast<u64>(value);
  } else {
    options.since_us = static_cast<u64>(value * seconds_in.at(unit) * 1e6);
  }
}

u64 parse_device_size(const std::string& text) {
  constexpr u64 kSmallest = 2 << 20;
  constexpr u64 kLargest = u64{4} << 40;
  if (text == "default") return simulator::kDefaultBytes;
  const auto bytes = parse_size(text);
  if (!bytes || *bytes < kSmallest || *bytes > kLargest) {
    throw trace::Error(fmt::format(
        "--simulate={} is not a size between 2MiB and 4TiB: write it as in --simulate=24GiB",
        text));
  }
  return *bytes;
}

void add_analysis_options(CLI::App& command, Options& options, bool& full) {
  command.add_flag("--full", full, "Show every finding with its whole stack, and growth by epoch");
  command.add_flag("--all-errors", options.all_errors,
                   "Explain the out-of-memory errors that were caught, too");
  command
      .add_option_function<std::string>(
          "--since", [&options](const std::string& text) { parse_since(text, options); },
          "Skip warm-up: judge from this step, or this long after CUDA started")
      ->type_name("STEP|TIME");
  command.add_option("--epoch-at", options.epoch_at, "Code that allocates once an epoch")
      ->type_name("FILE:LINE|FUNCTION");
  command
      .add_option("--user-code", options.user_packages,
                  "Treat an installed package as your own code")
      ->type_name("PACKAGE")
      ->allow_extra_args(false);
}

int write_report(const std::string& trace, const std::string& format, const std::string& output,
                 const Options& options, bool full) {
  if (!output.empty()) check_writable(output);
  const Report report = analyze(trace, options);
  const std::string text =
      format == "json" ? render_json(report)
                       : render_text(report, style_for(output.empty() ? STDOUT_FILENO : -1, full));
  if (!output.empty()) {
    write_file(output, text);
  } else if (!(std::cout << text << std::flush)) {
    throw trace::Error("cannot write the report to standard output");
  }
  return 0;
}

int dispatch(std::vector<std::string> arguments) {
  // Everything after the first -- is the command's, untouched.
  RunRequest request;
  const auto separator = std::ranges::find(arguments, "--");
  if (separator != arguments.end() && arguments.front() == "run") {
    request.command.assign(separator + 1, arguments.end());
    arguments.erase(separator, arguments.end());
  }

  CLI::App app("Says why a GPU job's memory grows: a leak, cache retention or fragmentation.",
               "vramscope");
  app.set_version_flag("--version", "vramscope " VRAMSCOPE_VERSION);
  app.footer(kExamples);
  app.require_subcommand(0, 1);
  Options options;

  std::vector<std::string> sizes;
  int devices = 1;
  CLI::App& run =
      *app.add_subcommand("run", "Trace a command: vramscope run [OPTIONS] -- COMMAND...");
  run.prefix_command();
  run.add_option("-o,--output", request.trace, "The trace directory; earlier runs in it are kept")
      ->type_name("TRACE");
  run.add_option("--json", request.json, "Also write the report as JSON")->type_name("FILE");
  CLI::Option* simulate = run.add_flag(
      "--simulate{default}", sizes, "Run on a simulated GPU of 80GiB, or with =SIZE of that size");
  run.add_option("--simulate-devices", devices, "How many simulated GPUs")
      ->check(CLI::Range(1, simulator::kMaxDevices))
      ->needs(simulate);
  add_analysis_options(run, options, request.full);

  std::string trace;
  std::string format = "text";
  std::string output;
  CLI::App& report = *app.add_subcommand("report", "Analyze a trace");
  report.add_option("TRACE", trace, "The directory that a run wrote")->required();
  report.add_option("--format", format, "The report's format")
      ->check(CLI::IsMember({"text", "json"}));
  report.add_option("-o,--output", output, "Write the report to a file")->type_name("FILE");
  report.add_option("--run", options.run, "Report an earlier run in the trace, not the newest")
      ->type_name("ID");
  add_analysis_options(report, options, request.full);

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success& asked) {
    return app.exit(asked);
  }
  if (report.parsed()) return write_report(trace, format, output, options, request.full);
  if (!run.parsed()) {
    std::cerr << app.help();
    return kUsageOrInputError;
  }

  if (const std::vector<std::string> rest = run.remaining(); !rest.empty()) {
    if (simulate->count() != 0 && parse_size(rest.front())) {
      throw trace::Error(fmt::format("write the size as --simulate={}", rest.front()));
    }
    throw trace::Error(
        rest.front().starts_with('-')
            ? fmt::format("run has no option {}", rest.front())
            : fmt::format("put -- before the command: vramscope run -- {} ...", rest.front()));
  }
  if (request.command.empty())
    throw trace::Error("run needs a command: vramscope run -- python train.py");
  if (!sizes.empty()) request.simulation = {parse_device_size(sizes.back()), devices};
  return run_command(request, options);
}

}  // namespace
}  // namespace vramscope

int main(int argc, char** argv) {
  try {
    return vramscope::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    vramscope::print_error(error.what());
    return vramscope::kUsageOrInputError;
  }
}
