// The Python module. Long calls release the GIL; Python owns threads and messages.
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "scoring/attribution.hpp"
#include "scoring/leave_one_out.hpp"
#include "parse/values.hpp"
#include "fit/softmax_regression.hpp"
#include "counts/counter.hpp"
#include "python/python.hpp"
#include "parse/csv_quotes.hpp"
#include "fit/svm.hpp"
#include "scoring/scorer.hpp"
#include "counts/exact_sums.hpp"
#include "text/unicode.hpp"

using namespace nanobind::literals;
using namespace tally;
using namespace tally::python;

namespace {

// A Scorer whose weights come from a Python function. That function must not refer back to the Scorer.
struct BoundScorer {
    BoundScorer(Reading reading, Scoring scoring, nb::object make)
        : make(std::move(make)), scorer(reading, scoring, [this](Family family, std::span<const u64> keys) {
              nb::gil_scoped_acquire acquire;
              auto [known, values] = nb::cast<std::pair<In<bool>, In<double>>>(this->make(int{family}, copied(keys)));
              Weights made;
              made.known.append(reinterpret_cast<const u8*>(known.data()), known.size());
              made.values = view(values);
              made.owner = std::make_shared<In<double>>(values);
              return made;
          }) {}

    nb::object make;
    Scorer scorer;
};

Family family_of(int family) {
    require(family >= 0 && family < kFamilies, "there is no such family");
    return static_cast<Family>(family);
}

Margins margins_of(const std::vector<In<double>>& arrays) {
    require(arrays.size() == kFamilies, "each family needs an array of margins");
    return {view(arrays[Words]), view(arrays[Pairs]), view(arrays[Subwords])};
}

void bind_text(nb::module_& m) {
    nb::class_<Column>(m, "StringColumn")
        .def_static("from_strings", &Column::of<nb::str>, "cells"_a)
        .def_static("from_bytes", &Column::of<nb::bytes>, "cells"_a)
        .def_static("from_spans", &Column::between, "starts"_a, "ends"_a, "data"_a)
        .def_static("concat", [](const std::vector<Column>& parts) {
            nb::list owners;
            Column whole{{}, owners};
            for (const Column& part : parts) {
                whole.cells.insert(whole.cells.end(), part.cells.begin(), part.cells.end());
                owners.append(part.owner);
            }
            return whole;
        }, "parts"_a)
        .def("__len__", [](const Column& column) { return column.cells.size(); })
        .def("__getitem__", [](const Column& column, In<i64> rows) { return column.take(rows); })
        .def("__getitem__", [](const Column& column, nb::slice rows) {
            auto [start, stop, step, count] = rows.compute(column.cells.size());
            require(step == 1, "a slice of texts has no step");
            auto first = column.cells.begin() + start;
            return Column{{first, first + static_cast<Py_ssize_t>(count)}, column.owner};
        })
        .def("to_bytes", [](const Column& column) {
            nb::list cells;
            for (std::string_view cell : column.cells) cells.append(as_bytes(cell));
            return cells;
        })
        .def("max_size", [](const Column& column) {
            size_t longest = 0;
            for (std::string_view cell : column.cells) longest = std::max(longest, cell.size());
            return longest;
        })
        .def("sizes", [](const Column& column) { return column.measured<i64>([](std::string_view cell) { return cell.size(); }); })
        .def("fingerprints", [](const Column& column, const Reading& reading) {
            Tokens tokens;
            Buffer<i64> sizes;
            auto hashes = column.measured<u64>([&](std::string_view cell) {
                reading.read(cell, tokens);
                sizes.push(static_cast<i64>(tokens.bytes()));
                return fingerprint(tokens);
            });
            return std::pair(hashes, array(std::move(sizes)));
        }, "config"_a)
        .def("to_categories", [](Column column) {
            std::ranges::transform(column.cells, column.cells.begin(), category);
            return column;
        })
        .def("parse_numbers", [](const Column& column) {
            Buffer<u8> forms;
            auto values = column.measured<double>([&](std::string_view cell) {
                auto [value, written] = number(cell);
                forms.push(static_cast<u8>(written));
                return value;
            });
            return std::pair(values, array(std::move(forms)));
        })
        .def("keys", [](const Column& column) { return column.measured<u64>(tally::hash); });

    nb::class_<Reading>(m, "FeatureConfig")
        .def(nb::init<bool, bool, bool, u64>(), "whole"_a = false, "pairs"_a = false, "subwords"_a = false, "buckets"_a = 0)
        .def_ro("whole", &Reading::whole)
        .def_ro("pairs", &Reading::pairs)
        .def_ro("subwords", &Reading::subwords)
        .def_ro("buckets", &Reading::buckets);

    m.def("tokenise", [](nb::bytes text, bool vectors) {
        Tokens tokens;
        tokens.split({text.c_str(), text.size()}, vectors);
        nb::list spellings;
        for (size_t i = 0; i < tokens.size(); ++i) spellings.append(as_bytes(tokens.spelling(i)));
        return spellings;
    }, "text"_a, "simd"_a = true);
    m.def("valid_csv_prefix", [](nb::bytes text, size_t start, char separator) {
        return released([&, all = std::string_view(text.c_str(), text.size())] { return regular_records(all, start, separator); });
    }, "text"_a, "start"_a, "separator"_a);
    m.def("positions", [](nb::bytes data, char byte) {
        Buffer<i64> found;
        const std::string_view text(data.c_str(), data.size());
        for (size_t at = 0; (at = text.find(byte, at)) != text.npos;) found.push(static_cast<i64>(at++));
        return array(std::move(found));
    }, "data"_a, "character"_a);
    m.def("pair_keys", [](In<u64> words, u64 buckets) {
        Buffer<u64> pairs;
        make_pairs(view(words), buckets, pairs);
        return array(std::move(pairs));
    }, "words"_a, "buckets"_a);
    m.def("right_of_pairs", [](In<u64> pairs, In<u64> lefts) {
        require(pairs.size() == lefts.size(), "each pair needs its left key");
        Buffer<u64> rights(pairs.size());
        std::ranges::transform(view(pairs), view(lefts), rights.data(), right_of_pair);
        return array(std::move(rights));
    }, "pairs"_a, "lefts"_a);
    m.attr("EDGE") = kEdge;
    m.def("row_features", [](const Column& texts, const Reading& reading, int family) {
        Buffer<i64> ends;
        Buffer<u64> keys;
        Buffer<double> occurrences, presences;
        released([&, family = family_of(family)] {
            Features features;
            ends.push(0);
            for (std::string_view text : texts.cells) {
                features.read(text, reading);
                const Bag& bag = features.bag(family);
                keys.append(bag.keys().data(), bag.size());
                for (size_t i = 0; i < bag.size(); ++i) {
                    occurrences.push(features.occurrences(family, i));
                    presences.push(features.presence(family, i));
                }
                ends.push(static_cast<i64>(keys.size()));
            }
        });
        return nb::make_tuple(array(std::move(ends)), array(std::move(keys)), array(std::move(occurrences)),
                              array(std::move(presences)));
    }, "texts"_a, "config"_a, "family"_a);
    m.def("unicode_table", [] {
        nb::list ranges, spellings;
        for (auto range : unicode::ranges()) ranges.append(nb::make_tuple(range.first, int{range.kind}, range.order));
        for (auto [character, folded] : unicode::spellings())
            spellings.append(nb::make_tuple(character, std::vector<u32>(folded, std::find(folded, folded + 4, 0u))));
        return nb::make_tuple(ranges, spellings);
    });
}

void bind_tables(nb::module_& m) {
    nb::exception<Damaged>(m, "CorruptModel", PyExc_ValueError);
    nb::exception<Overdrawn>(m, "NegativeCount", PyExc_ValueError);
    auto no_gil = nb::call_guard<nb::gil_scoped_release>();
    nb::class_<Table>(m, "CountTable")
        .def_static("from_arrays", [](In<u64> keys, In<u8> records, size_t classes) {
            require(reinterpret_cast<std::uintptr_t>(keys.data()) % alignof(u64) == 0, "the keys are not aligned");
            auto held = std::make_shared<std::pair<In<u64>, In<u8>>>(keys, records);
            return released([&] { return Table(Run(view(keys), view(records), held), classes); });
        }, "keys"_a, "records"_a, "n_classes"_a)
        .def("arrays", [](const Table& table) {
            auto* run = new std::shared_ptr<const Run>(released([&] { return table.whole(); }));
            nb::capsule held = owner(run);
            auto keys = (*run)->keys();
            auto bytes = (*run)->bytes();
            return std::pair(Out<const u64>(keys.data(), {keys.size()}, held), Out<const u8>(bytes.data(), {bytes.size()}, held));
        })
        .def("__len__", &Table::features)
        .def_prop_ro("n_classes", &Table::classes)
        .def("totals", [](const Table& table, bool rows) { return copied<double>(rows ? table.rows() : table.occurrences()); }, "rows"_a)
        .def("plus", &Table::plus, "other"_a, "sign"_a, no_gil)
        .def("relabel", [](const Table& table, In<i64> labels, size_t classes) {
            return released([&] { return table.relabelled(view(labels), classes); });
        }, "labels"_a, "n_classes"_a)
        .def("lookup", [](const Table& table, In<u64> keys, bool rows) {
            Buffer<u8> known;
            Buffer<double> counts;
            const size_t classes = table.classes();
            released([&] {
                Buffer<Record> records;
                table.find(view(keys), records);
                for (Record record : records) known.push(bool(record));
                counts.zero(classes * static_cast<size_t>(std::ranges::count(known, 1)));
                double* out = counts.data();
                for (Record record : records) {
                    record.each([&](Cell cell) { out[cell.label] = rows ? cell.rows : cell.occurrences; });
                    out += record ? classes : 0;
                }
            });
            return std::pair(array<bool>(std::move(known), {keys.size()}),
                             array<double>(std::move(counts), {counts.size() / std::max<size_t>(classes, 1), classes}));
        }, "keys"_a, "rows"_a)
        .def("entries", [](const Table& table) {
            Buffer<i64> features, labels;
            Buffer<double> rows;
            released([&, run = table.whole()] {
                for (size_t i = 0; i < run->size(); ++i)
                    run->record(i).each([&](Cell cell) { features.push(static_cast<i64>(i)), labels.push(cell.label), rows.push(cell.rows); });
            });
            return nb::make_tuple(array(std::move(features)), array(std::move(labels)), array(std::move(rows)));
        })
        .def("spellings", [](const Table& table, In<u64> keys) {
            Column column{{}, nb::find(table)};
            for (u64 key : view(keys)) column.cells.push_back(table.find(key).spelling);
            return column;
        }, "keys"_a);

    m.def("count", [](const Column& texts, const Reading& reading, In<i64> rows, In<i64> labels, In<double> weights, size_t classes) {
        return released([&] { return count(texts.cells, {view(rows), view(labels), view(weights), classes}, reading); });
    }, "texts"_a, "config"_a, "rows"_a, "labels"_a, "weights"_a, "n_classes"_a);
    m.def("return_freed_memory", &return_freed_memory, no_gil);
    m.def("count_subwords", &count_subwords, "words"_a, no_gil);
    m.attr("SUM_POINT") = kSumPoint;
    m.def("exact_sums", [](In<double> numbers, In<i64> rows, In<i64> labels, In<double> weights, size_t classes) {
        auto sums = released([&] { return exact_sums(view(numbers), {view(rows), view(labels), view(weights), classes}); });
        return array<i64>(std::move(sums), {classes, 2, kSumDigits});
    }, "numbers"_a, "rows"_a, "labels"_a, "weights"_a, "n_classes"_a);
}

void bind_scoring(nb::module_& m) {
    nb::class_<BoundScorer>(m, "Scorer")
        .def("__init__", [](BoundScorer* self, const Reading& reading, nb::object make, size_t classes, bool distinct,
                            bool normalised, bool centred, size_t cache_bytes) {
            new (self) BoundScorer(reading, {classes, distinct, normalised, centred, cache_bytes}, std::move(make));
        }, "config"_a, "weight_fn"_a, "n_classes"_a, "distinct"_a, "normalised"_a, "centred"_a, "cache_bytes"_a)
        .def("score", [](BoundScorer& bound, const Column& texts) {
            Scorer& scorer = bound.scorer;
            Buffer<double> sums(texts.cells.size() * scorer.stride());
            released([&] { scorer.score(texts.cells, sums.data()); });
            return array<double>(std::move(sums), {texts.cells.size(), scorer.stride()});
        }, "texts"_a)
        .def("rows", [](BoundScorer& bound, int family, In<u64> keys, const Column& spellings) {
            auto rows = released([&] { return bound.scorer.rows(family_of(family), view(keys), spellings.cells); });
            return array<float>(std::move(rows), {keys.size(), bound.scorer.stride()});
        }, "family"_a, "keys"_a, "spellings"_a);

    m.def("argmax_last", [](nb::ndarray<const double, nb::ndim<2>, nb::device::cpu> scores) {
        require(scores.shape(1) > 0, "there are no classes");
        Buffer<i64> winners(scores.shape(0));
        for (size_t row = 0; row < winners.size(); ++row)
            winners[row] = last_highest(&scores(row, 0), scores.shape(1), scores.stride(1));
        return array(std::move(winners));
    }, "scores"_a);

    m.attr("TERMS") = kTerms;
    m.attr("ENTRY_TERMS") = kCellTerms;
    nb::class_<Blend>(m, "AutoWeights")
        .def("__init__", [](Blend* self, const Table& table, bool multilabel, In<double> coefficients) {
            new (self) Blend(table, multilabel, view(coefficients));
        }, "table"_a, "multilabel"_a, "coefficients"_a)
        .def("__call__", [](const Blend& blend, In<u64> keys) {
            Weights made = released([&] { return blend.weights(view(keys)); });
            return std::pair(array<bool>(std::move(made.known), {keys.size()}),
                             Out<double>(const_cast<double*>(made.values.data()), {made.values.size() / blend.classes(), blend.classes()},
                                         owner(new std::shared_ptr<void>(made.owner))));
        }, "keys"_a);
}

void bind_tuning(nb::module_& m) {
    using Tables = std::array<const Table*, kFamilies>;
    using Terms = nb::ndarray<float, nb::ndim<3>, nb::c_contig, nb::device::cpu>;
    m.def("loo_terms", [](Tables tables, const Reading& reading, bool multilabel, const Column& texts, In<double> own,
                               Terms terms, size_t first) {
        require(!std::ranges::count(tables, nullptr), "each family needs a table");
        HeldOut held_out(tables, reading, multilabel);
        const size_t rows = texts.cells.size(), classes = held_out.classes(), slots = classes + multilabel, width = terms.shape(2);
        require(terms.shape(0) == rows && terms.shape(1) == classes && own.size() == rows * slots &&
                    first + kFamilies * kTerms <= width, "the shapes do not match");
        Buffer<double> measures(rows * 2);
        size_t visited = 0;
        released([&] {
            for (size_t row = 0; row < rows; ++row)
                visited += held_out.terms(texts.cells[row], own.data() + row * slots, terms.data() + row * classes * width + first,
                                          width, &measures[row * 2]);
        });
        return std::pair(array<double>(std::move(measures), {rows, 2}), visited);
    }, "tables"_a, "config"_a, "multilabel"_a, "texts"_a, "removed"_a, "terms"_a.noconvert(), "first"_a);

    m.def("loo_margins", [](Tables tables, const Reading& reading, bool multilabel, const Column& texts, In<double> own,
                            In<double> coefficients, In<i64> favoured, In<i64> against) {
        require(!std::ranges::count(tables, nullptr), "each family needs a table");
        HeldOut held_out(tables, reading, multilabel);
        const size_t rows = texts.cells.size(), slots = held_out.classes() + multilabel;
        require(own.size() == rows * slots && favoured.size() == rows && against.size() == rows &&
                    coefficients.size() == kFamilies * kTerms, "the shapes do not match");
        std::array<Buffer<double>, kFamilies> margins;
        released([&] {
            for (size_t row = 0; row < rows; ++row)
                held_out.append_margins(texts.cells[row], own.data() + row * slots, coefficients.data(),
                                        static_cast<size_t>(favoured.data()[row]), static_cast<size_t>(against.data()[row]), margins);
        });
        nb::list arrays;
        for (Buffer<double>& family : margins) arrays.append(array(std::move(family)));
        return arrays;
    }, "tables"_a, "config"_a, "multilabel"_a, "texts"_a, "removed"_a, "coefficients"_a, "favoured"_a, "against"_a);
    m.def("token_shares", [](nb::bytes text, const Reading& reading, bool distinct, const std::vector<In<double>>& margins) {
        return array(token_shares({text.c_str(), text.size()}, reading, distinct, margins_of(margins)));
    }, "text"_a, "config"_a, "distinct"_a, "margins"_a);
    m.def("top_words", [](const Column& texts, const Reading& reading, bool distinct, const std::vector<In<double>>& margins, size_t most) {
        const auto found = released([&, spans = margins_of(margins)] { return top_words(texts.cells, reading, distinct, spans, most); });
        nb::list rows;
        for (const auto& words : found) {
            nb::list row;
            for (const auto& [word, share] : words) row.append(nb::make_tuple(as_bytes(word), share));
            rows.append(row);
        }
        return rows;
    }, "texts"_a, "config"_a, "distinct"_a, "margins"_a, "most"_a);

    m.def("solve", [](In<double> matrix, In<double> vector) {
        require(matrix.size() == vector.size() * vector.size(), "the shapes do not match");
        return array(solve(view(matrix), view(vector)));
    }, "matrix"_a, "vector"_a);
    m.def("loss_grad_hessian", [](In<float> terms, In<i64> winners, In<double> masses, In<float> coefficients) {
        require(terms.ndim() == 3, "the terms need three axes");
        const size_t rows = terms.shape(0), candidates = terms.shape(1), width = terms.shape(2);
        require(winners.size() == rows && masses.size() == rows && coefficients.size() == width && width % 8 == 0 &&
                    std::ranges::all_of(view(winners), [&](u64 winner) { return winner < std::max<size_t>(candidates, 2); }),
                "the shapes do not match");
        Moments sums = released([&] { return moments({terms.data(), view(winners), view(masses), candidates, width}, coefficients.data()); });
        return nb::make_tuple(sums.loss, array(std::move(sums.gradient)), array<double>(std::move(sums.hessian), {width, width}));
    }, "terms"_a, "targets"_a, "weights"_a, "coefficients"_a);
}

void bind_refining(nb::module_& m) {
    using Words = nb::ndarray<u32, nb::c_contig, nb::device::cpu>;
    using Matrix = nb::ndarray<float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
    static constexpr auto checked = [](const Refiner& refiner, const Matrix& weights) {
        require(weights.shape(0) == refiner.features() && weights.shape(1) == refiner.stride(), "the shapes do not match");
        return weights.data();
    };
    nb::class_<Refiner>(m, "SvmSolver")
        .def(nb::init<size_t, float>(), "n_classes"_a, "bias_factor"_a)
        .def_prop_ro("stride", &Refiner::stride)
        .def("add_column", [](Refiner& refiner, const Reading& reading, std::array<In<u64>, kFamilies> keys, In<float> factors,
                              const Column& words) {
            released([&] { refiner.add_column(reading, {view(keys[0]), view(keys[1]), view(keys[2])}, view(factors), words.cells); });
        }, "config"_a, "keys"_a, "factors"_a, "words"_a)
        .def("encode", [](Refiner& refiner, std::vector<const Column*> columns, In<bool> truth, In<double> costs) {
            std::vector<Texts> cells;
            for (const Column* column : columns)
                if (column && column->cells.size() == costs.size()) cells.emplace_back(column->cells);
            require(cells.size() == refiner.columns() && truth.size() == costs.size() * refiner.classes(), "the shapes do not match");
            Records records = released([&] { return refiner.encode(cells, truth.data(), view(costs)); });
            return std::pair(array(std::move(records.words)), array(std::move(records.sizes)));
        }, "columns"_a, "truth"_a, "costs"_a)
        .def("train", [](Refiner& refiner, Words records, In<i64> starts, Matrix weights, bool afresh, Matrix mean, In<float> shares) {
            float *current = checked(refiner, weights), *averaged = checked(refiner, mean);
            released([&] { refiner.train({records.data(), records.size()}, view(starts), current, afresh, averaged, view(shares)); });
        }, "records"_a.noconvert(), "starts"_a, "weights"_a.noconvert(), "first_pass"_a, "mean"_a.noconvert(), "shares"_a)
        .def("score", [](Refiner& refiner, In<u32> records, In<i64> starts, Matrix weights) {
            Buffer<float> scores(starts.size() * refiner.stride());
            released([&] { refiner.score(view(records), view(starts), checked(refiner, weights), scores.data()); });
            return array<float>(std::move(scores), {starts.size(), refiner.stride()});
        }, "records"_a, "starts"_a, "weights"_a);
}

}  // namespace

NB_MODULE(_native, m) {
    nb::set_leak_warnings(false);
    bind_text(m);
    bind_tables(m);
    bind_scoring(m);
    bind_tuning(m);
    bind_refining(m);
}
