// Binds the scans of raw bytes that the readers and writers of files use. Cells are parsed by methods of
// StringColumn, in bind_text.cpp.
#include "parse/csv_quotes.hpp"
#include "python/python.hpp"

namespace tally::python {

namespace {

size_t find_valid_csv_prefix(nb::bytes bytes, size_t start, char separator) {
    const std::string_view text = view(bytes);
    return run_without_gil([&] { return valid_csv_prefix(text, start, separator); });
}

auto find_positions(nb::bytes data, char character) {
    const std::string_view text = view(data);
    Buffer<i64> found;
    for (size_t at = text.find(character); at != text.npos; at = text.find(character, at + 1))
        found.push(static_cast<i64>(at));
    return to_array(std::move(found));
}

}  // namespace

void bind_parse(nb::module_& m) {
    m.def("valid_csv_prefix", find_valid_csv_prefix, "text"_a, "start"_a, "separator"_a);
    m.def("positions", find_positions, "data"_a, "character"_a);
}

}  // namespace tally::python
