// Binds columns of strings, the tokeniser and the features.
#include "parse/values.hpp"
#include "python/python.hpp"
#include "text/unicode.hpp"

namespace tally::python {

namespace {

// Writes a Python string as UTF-8, and returns the end of what it wrote. PyUnicode_AsUTF8 will not do: it
// leaves a copy inside the caller's string, and refuses a lone surrogate.
char* encode_string(PyObject* string, char* out) {
    const auto length = static_cast<size_t>(PyUnicode_GET_LENGTH(string));
    auto encode_all = [=](const auto* characters) {
        char* end = out;
        for (u32 character : std::span(characters, length)) end = unicode::encode(character, end);
        return end;
    };
    if (PyUnicode_KIND(string) == PyUnicode_1BYTE_KIND) return encode_all(PyUnicode_1BYTE_DATA(string));
    if (PyUnicode_KIND(string) == PyUnicode_2BYTE_KIND) return encode_all(PyUnicode_2BYTE_DATA(string));
    return encode_all(PyUnicode_4BYTE_DATA(string));
}

// Makes a column of items that are each an `Item` (str or bytes) or None. Bytes and ASCII strings are viewed
// where they are. Only other strings are copied, since Python does not store them as UTF-8.
template <class Item>
StringColumn from_sequence(nb::handle sequence) {
    nb::list items = nb::steal<nb::list>(PySequence_List(sequence.ptr()));
    if (!items.is_valid()) throw nb::python_error();
    const auto rows = static_cast<size_t>(PyList_GET_SIZE(items.ptr()));
    StringColumn column{std::vector<std::string_view>(rows), items};
    std::vector<size_t> non_ascii;
    size_t most_bytes = 0;
    for (size_t i = 0; i < rows; ++i) {
        PyObject* item = PyList_GET_ITEM(items.ptr(), i);
        if (item == Py_None) continue;
        if (!nb::isinstance<Item>(item)) throw nb::type_error("a cell is not text");
        if (!PyUnicode_Check(item)) {
            column.cells[i] = {PyBytes_AS_STRING(item), static_cast<size_t>(PyBytes_GET_SIZE(item))};
            continue;
        }
        const auto length = static_cast<size_t>(PyUnicode_GetLength(item));
        if (PyUnicode_IS_ASCII(item)) {
            column.cells[i] = {static_cast<char*>(PyUnicode_DATA(item)), length};
        } else {
            non_ascii.push_back(i);
            // A character that Python stores in 1, 2 or 4 bytes takes at most 2, 3 or 4 in UTF-8.
            most_bytes += length * std::min(PyUnicode_KIND(item) + 1u, 4u);
        }
    }
    if (non_ascii.empty()) return column;
    auto* encoded = new Buffer<char>(most_bytes);
    column.owner = nb::make_tuple(items, make_owner(encoded));
    char* start = encoded->data();
    for (size_t i : non_ascii) {
        char* end = encode_string(PyList_GET_ITEM(items.ptr(), i), start);
        column.cells[i] = {start, end};
        start = end;
    }
    return column;
}

StringColumn from_spans(InArray<i64> starts, InArray<i64> ends, InArray<u8> data) {
    require(starts.size() == ends.size(), "each cell needs a start and an end");
    StringColumn column{{}, nb::cast(data)};
    column.cells.reserve(starts.size());
    for (size_t i = 0; i < starts.size(); ++i) {
        const auto start = static_cast<size_t>(starts.data()[i]);
        const auto end = static_cast<size_t>(ends.data()[i]);
        require(start <= end && end <= data.size(), "a cell lies outside its buffer");
        column.cells.emplace_back(reinterpret_cast<const char*>(data.data()) + start, end - start);
    }
    return column;
}

StringColumn concat(const std::vector<StringColumn>& parts) {
    nb::list owners;
    StringColumn whole{{}, owners};
    for (const StringColumn& part : parts) {
        whole.cells.insert(whole.cells.end(), part.cells.begin(), part.cells.end());
        owners.append(part.owner);
    }
    return whole;
}

StringColumn take_rows(const StringColumn& column, InArray<i64> rows) {
    StringColumn taken{{}, column.owner};
    taken.cells.reserve(rows.size());
    for (i64 row : view(rows)) taken.cells.push_back(column.cells.at(static_cast<size_t>(row)));
    return taken;
}

StringColumn take_slice(const StringColumn& column, nb::slice rows) {
    auto [start, stop, step, count] = rows.compute(column.cells.size());
    require(step == 1, "a slice of texts has no step");
    auto first = column.cells.begin() + start;
    return {{first, first + static_cast<Py_ssize_t>(count)}, column.owner};
}

nb::list copy_cells(const StringColumn& column) {
    nb::list cells;
    for (std::string_view cell : column.cells) cells.append(to_bytes(cell));
    return cells;
}

size_t find_max_size(const StringColumn& column) {
    size_t largest = 0;
    for (std::string_view cell : column.cells) largest = std::max(largest, cell.size());
    return largest;
}

size_t sum_sizes(const StringColumn& column) {
    size_t total = 0;
    for (std::string_view cell : column.cells) total += cell.size();
    return total;
}

// Returns an array of `function(cell)` for each cell.
template <class T, class Function>
OutArray<T> map_cells(const StringColumn& column, Function function) {
    Buffer<T> values(column.cells.size());
    run_without_gil([&] { std::ranges::transform(column.cells, values.data(), function); });
    return to_array(std::move(values));
}

auto measure_cells(const StringColumn& column) {
    return map_cells<i64>(column, [](std::string_view cell) { return cell.size(); });
}

auto hash_cells(const StringColumn& column) {
    return map_cells<u64>(column, [](std::string_view cell) { return tally::hash(cell); });
}

auto fingerprint_cells(const StringColumn& column, const FeatureConfig& config) {
    TokenList tokens;
    Buffer<i64> sizes;
    auto hashes = map_cells<u64>(column, [&](std::string_view cell) {
        config.tokenise(cell, tokens);
        sizes.push(static_cast<i64>(tokens.total_bytes()));
        return fingerprint(tokens);
    });
    return std::pair(hashes, to_array(std::move(sizes)));
}

StringColumn to_categories(StringColumn column) {
    for (std::string_view& cell : column.cells) cell = to_category(cell);
    return column;
}

auto parse_numbers(const StringColumn& column) {
    Buffer<u8> notations;
    auto values = map_cells<double>(column, [&](std::string_view cell) {
        auto [value, notation] = parse_number(cell);
        notations.push(static_cast<u8>(notation));
        return value;
    });
    return std::pair(values, to_array(std::move(notations)));
}

nb::list tokenise(nb::bytes text, bool simd) {
    TokenList tokens;
    tokens.split(view(text), simd);
    nb::list spellings;
    for (size_t i = 0; i < tokens.size(); ++i) spellings.append(to_bytes(tokens.spelling(i)));
    return spellings;
}

auto make_pair_keys(InArray<u64> words, u64 buckets) {
    Buffer<u64> pairs;
    make_pairs(view(words), buckets, pairs);
    return to_array(std::move(pairs));
}

auto recover_right_keys(InArray<u64> pairs, InArray<u64> lefts) {
    require(pairs.size() == lefts.size(), "each pair needs its left key");
    Buffer<u64> rights(pairs.size());
    std::ranges::transform(view(pairs), view(lefts), rights.data(), right_of_pair);
    return to_array(std::move(rights));
}

auto list_row_features(const StringColumn& texts, const FeatureConfig& config, int family_number) {
    const Family family = to_family(family_number);
    Buffer<i64> bounds;
    Buffer<u64> keys;
    Buffer<double> occurrences, presences;
    run_without_gil([&] {
        TextFeatures features;
        bounds.push(0);
        for (std::string_view text : texts.cells) {
            features.read(text, config);
            const KeyBag& bag = features.bag(family);
            keys.append(bag.keys().data(), bag.size());
            for (size_t i = 0; i < bag.size(); ++i) {
                occurrences.push(features.occurrences(family, i));
                presences.push(features.presence(family, i));
            }
            bounds.push(static_cast<i64>(keys.size()));
        }
    });
    return nb::make_tuple(to_array(std::move(bounds)), to_array(std::move(keys)),
                          to_array(std::move(occurrences)), to_array(std::move(presences)));
}

auto copy_unicode_table() {
    nb::list ranges, foldings;
    for (auto range : unicode::ranges())
        ranges.append(nb::make_tuple(range.first, int{range.kind}, range.order));
    for (auto [character, folded] : unicode::foldings()) {
        const std::vector<u32> unpadded(folded, std::find(folded, folded + 4, 0u));
        foldings.append(nb::make_tuple(character, unpadded));
    }
    return nb::make_tuple(ranges, foldings);
}

}  // namespace

void bind_text(nb::module_& m) {
    nb::class_<FeatureConfig>(m, "FeatureConfig")
        .def(nb::init<bool, bool, bool, u64>(), "whole"_a = false, "pairs"_a = false, "subwords"_a = false,
             "buckets"_a = 0)
        .def_ro("whole", &FeatureConfig::whole)
        .def_ro("pairs", &FeatureConfig::pairs)
        .def_ro("subwords", &FeatureConfig::subwords)
        .def_ro("buckets", &FeatureConfig::buckets);

    nb::class_<StringColumn>(m, "StringColumn")
        .def_static("from_strings", from_sequence<nb::str>, "cells"_a)
        .def_static("from_bytes", from_sequence<nb::bytes>, "cells"_a)
        .def_static("from_spans", from_spans, "starts"_a, "ends"_a, "data"_a)
        .def_static("concat", concat, "parts"_a)
        .def("__len__", [](const StringColumn& column) { return column.cells.size(); })
        .def("__getitem__", take_rows)
        .def("__getitem__", take_slice)
        .def("to_bytes", copy_cells)
        .def("max_size", find_max_size)
        .def_prop_ro("nbytes", sum_sizes)
        .def("sizes", measure_cells)
        .def("keys", hash_cells)
        .def("fingerprints", fingerprint_cells, "config"_a)
        .def("to_categories", to_categories)
        .def("parse_numbers", parse_numbers);

    m.attr("EDGE") = kEdge;
    m.def("tokenise", tokenise, "text"_a, "simd"_a = true);
    m.def("pair_keys", make_pair_keys, "words"_a, "buckets"_a);
    m.def("right_of_pairs", recover_right_keys, "pairs"_a, "lefts"_a);
    m.def("row_features", list_row_features, "texts"_a, "config"_a, "family"_a);
    m.def("unicode_table", copy_unicode_table);
}

}  // namespace tally::python
