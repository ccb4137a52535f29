// Binds count tables, and the functions that count texts and sum numbers.
#include "counts/counter.hpp"
#include "counts/exact_sums.hpp"
#include "counts/histograms.hpp"
#include "counts/quantile_bins.hpp"
#include "counts/sums.hpp"
#include "python/python.hpp"

namespace tally::python {

namespace {

CountTable from_arrays(InArray<u64> keys, InArray<u8> records, size_t classes) {
    require(reinterpret_cast<std::uintptr_t>(keys.data()) % alignof(u64) == 0, "the keys are not aligned");
    auto owner = std::make_shared<std::pair<InArray<u64>, InArray<u8>>>(keys, records);
    return run_without_gil([&] { return CountTable(SortedRun(view(keys), view(records), owner), classes); });
}

auto to_arrays(const CountTable& table) {
    const auto run = run_without_gil([&] { return table.merge_runs(); });
    const nb::capsule owner = make_owner(new std::shared_ptr<const SortedRun>(run));
    return std::pair(OutArray<const u64>(run->keys().data(), {run->keys().size()}, owner),
                     OutArray<const u8>(run->bytes().data(), {run->bytes().size()}, owner));
}

auto copy_totals(const CountTable& table, bool rows) {
    return copy_to_array<double>(rows ? table.rows() : table.occurrences());
}

CountTable relabel(const CountTable& table, InArray<i64> labels, size_t classes) {
    return run_without_gil([&] { return table.relabel(view(labels), classes); });
}

auto find_known(const CountTable& table, InArray<u64> keys) {
    Buffer<u8> known;
    run_without_gil([&] {
        for (u64 key : view(keys)) known.push(bool(table.find(key)));
    });
    return to_array<bool>(std::move(known), {keys.size()});
}

auto list_first_keys(const CountTable& table, size_t most) {
    return to_array(table.list_first_keys(most));
}

auto look_up_counts(const CountTable& table, InArray<u64> keys, bool rows) {
    const size_t classes = table.classes();
    Buffer<u8> known;
    Buffer<double> counts;
    size_t known_count = 0;
    run_without_gil([&] {
        Buffer<Record> records;
        table.find(view(keys), records);
        for (Record record : records) known.push(bool(record));
        known_count = static_cast<size_t>(std::ranges::count(known, 1));
        counts.zero(known_count * classes);
        double* out = counts.data();
        for (Record record : records) {
            record.for_each([&](Entry entry) { out[entry.label] = rows ? entry.rows : entry.occurrences; });
            out += record ? classes : 0;
        }
    });
    return std::pair(to_array<bool>(std::move(known), {keys.size()}),
                     to_array<double>(std::move(counts), {known_count, classes}));
}

auto list_entries(const CountTable& table, std::optional<InArray<double>> least_rows) {
    require(!least_rows || least_rows->size() == table.classes(), kShapeMismatch);
    auto is_wanted = [&](Record record) {
        bool has_enough = false;
        record.for_each([&](Entry entry) { has_enough |= entry.rows >= least_rows->data()[entry.label]; });
        return has_enough;
    };
    Buffer<i64> features, labels;
    Buffer<double> rows;
    const auto run = table.merge_runs();
    run_without_gil([&] {
        for (size_t i = 0; i < run->size(); ++i) {
            if (least_rows && !is_wanted(run->record(i))) continue;
            run->record(i).for_each([&](Entry entry) {
                features.push(static_cast<i64>(i));
                labels.push(entry.label);
                rows.push(entry.rows);
            });
        }
    });
    return nb::make_tuple(to_array(std::move(features)), to_array(std::move(labels)),
                          to_array(std::move(rows)));
}

StringColumn look_up_spellings(const CountTable& table, InArray<u64> keys) {
    // The cells point into the table, so the table's Python object is their owner.
    StringColumn column{{}, nb::find(table)};
    for (u64 key : view(keys)) column.cells.push_back(table.find(key).spelling);
    return column;
}

auto sum_log1m_p(const CountHistograms& histograms, InArray<double> rows, double alpha) {
    return copy_to_array<double>(run_without_gil([&] { return histograms.sum_log1m_p(view(rows), alpha); }));
}

auto list_bins(const QuantileBins& bins) {
    Buffer<double> edges = bins.list_edges();
    auto rows = to_array<double>(bins.list_rows(), {bins.classes(), edges.size() + 1});
    return std::pair(to_array(std::move(edges)), rows);
}

std::vector<CountTable> count_texts(const StringColumn& texts, const FeatureConfig& config, InArray<i64> rows,
                                    InArray<i64> labels, InArray<double> weights, size_t classes) {
    const LabelAssignments assignments{view(rows), view(labels), view(weights), classes};
    return run_without_gil([&] { return count(texts.cells, assignments, config); });
}

CountTable add_up_tables(const std::vector<CountTable>& tables) {
    return run_without_gil([&] { return add_up(tables); });
}

auto sum_numbers(InArray<double> numbers, InArray<i64> rows, InArray<i64> labels, InArray<double> weights,
                 size_t classes) {
    const LabelAssignments assignments{view(rows), view(labels), view(weights), classes};
    Buffer<i64> sums = run_without_gil([&] { return sum_exactly(view(numbers), assignments); });
    return to_array<i64>(std::move(sums), {classes, 2, kSumDigits});
}

}  // namespace

void bind_counts(nb::module_& m) {
    const auto without_gil = nb::call_guard<nb::gil_scoped_release>();
    nb::exception<CorruptModel>(m, "CorruptModel", PyExc_ValueError);
    nb::exception<NegativeCount>(m, "NegativeCount", PyExc_ValueError);

    nb::class_<CountTable>(m, "CountTable")
        .def_static("from_arrays", from_arrays, "keys"_a, "records"_a, "n_classes"_a)
        .def("arrays", to_arrays)
        .def("__len__", &CountTable::features)
        .def_prop_ro("n_classes", &CountTable::classes)
        .def("totals", copy_totals, "rows"_a)
        .def("plus", &CountTable::plus, "other"_a, "sign"_a, without_gil)
        .def("relabel", relabel, "labels"_a, "n_classes"_a)
        .def("contains", find_known, "keys"_a)
        .def("first_keys", list_first_keys, "most"_a)
        .def("lookup", look_up_counts, "keys"_a, "rows"_a)
        .def("entries", list_entries, "least_rows"_a = nb::none())
        .def("spellings", look_up_spellings, "keys"_a);

    nb::class_<CountHistograms>(m, "CountHistograms")
        .def(nb::init<const CountTable&, bool>(), "table"_a, "multilabel"_a, without_gil)
        .def("update", &CountHistograms::update, "after"_a, "change"_a, without_gil)
        .def("sum_log1m_p", sum_log1m_p, "rows"_a, "alpha"_a);

    nb::class_<QuantileBins>(m, "QuantileBins")
        .def(nb::init<const CountTable&, bool, u32>(), "table"_a, "multilabel"_a, "most_bins"_a, without_gil)
        .def("update", &QuantileBins::update, "after"_a, "change"_a, without_gil)
        .def("arrays", list_bins);

    m.attr("SUM_POINT") = kSumPoint;
    m.def("count", count_texts, "texts"_a, "config"_a, "rows"_a, "labels"_a, "weights"_a, "n_classes"_a);
    m.def("add_up", add_up_tables, "tables"_a);
    m.def("count_subwords", count_subwords, "words"_a, without_gil);
    m.def("exact_sums", sum_numbers, "numbers"_a, "rows"_a, "labels"_a, "weights"_a, "n_classes"_a);
    m.def("return_freed_memory", return_freed_memory, without_gil);
}

}  // namespace tally::python
