// Binds the scans of raw bytes that the readers and writers of files use. Cells are parsed by methods of
// StringColumn, in bind_text.cpp.
#include "parse/csv.hpp"
#include "parse/csv_quotes.hpp"
#include "python/python.hpp"

namespace tally::python {

namespace {

size_t find_valid_csv_prefix(nb::bytes bytes, size_t start, char separator) {
    const std::string_view text = view(bytes);
    return run_without_gil([&] { return valid_csv_prefix(text, start, separator); });
}

nb::list split_records(InArray<u8> records, char separator, size_t width) {
    const std::string_view text(reinterpret_cast<const char*>(records.data()), records.size());
    auto columns = run_without_gil([&] { return split_csv(text, separator, width); });
    nb::list arrays;
    if (!columns) return arrays;
    for (auto& [bytes, offsets] : *columns)
        arrays.append(nb::make_tuple(to_array(std::move(bytes)), to_array(std::move(offsets))));
    return arrays;
}

auto join_columns(const std::vector<const StringColumn*>& columns, char separator) {
    std::vector<StringSpan> cells;
    for (const StringColumn* column : columns) {
        require(column != nullptr, "a column is None");
        cells.emplace_back(column->cells);
    }
    return to_array(run_without_gil([&] { return join_csv(cells, separator); }));
}

auto find_positions(nb::bytes data, char character) {
    const std::string_view text = view(data);
    Buffer<i64> found;
    for (size_t at = text.find(character); at != text.npos; at = text.find(character, at + 1))
        found.push(static_cast<i64>(at));
    return to_array(std::move(found));
}

size_t count_lines(nb::bytes data) {
    constexpr size_t kBlock = 240;  // A block's count fits in a byte, so a vector holds many partial counts.
    const std::string_view text = view(data);
    size_t lines = 0, at = 0;
    for (; at + kBlock <= text.size(); at += kBlock) {
        u8 in_block = 0;
        for (size_t i = 0; i < kBlock; ++i) in_block += text[at + i] == '\n';
        lines += in_block;
    }
    return lines + static_cast<size_t>(std::ranges::count(text.substr(at), '\n'));
}

}  // namespace

void bind_parse(nb::module_& m) {
    m.def("valid_csv_prefix", find_valid_csv_prefix, "text"_a, "start"_a, "separator"_a);
    m.def("split_csv", split_records, "records"_a, "separator"_a, "width"_a);
    m.def("join_csv", join_columns, "columns"_a, "separator"_a);
    m.def("count_lines", count_lines, "data"_a);
    m.def("positions", find_positions, "data"_a, "character"_a);
}

}  // namespace tally::python
