extern "C" const char* Py_GetVersion() { return "3.99.0 (main)"; }
