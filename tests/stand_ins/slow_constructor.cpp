// A plugin that calls back into its host while it is being loaded.
extern "C" void on_plugin_load();

namespace {
[[gnu::constructor]] void load() { on_plugin_load(); }
}  // namespace
