// The entry point of the Python module, tallybayes._native.
#include "python/python.hpp"

NB_MODULE(_native, m) {
    using namespace tally::python;
    // Otherwise nanobind would report as a leak every model that is still alive when Python exits.
    nb::set_leak_warnings(false);
    bind_text(m);
    bind_parse(m);
    bind_counts(m);
    bind_scoring(m);
    bind_leave_one_out(m);
    bind_fit(m);
}
