// Binds the terms of rows that are left out of the counts, and the sink that receives them.
#include "python/python.hpp"
#include "scoring/auto_terms.hpp"
#include "scoring/leave_one_out.hpp"
#include "scoring/quotes.hpp"
#include "scoring/table_terms.hpp"

namespace tally::python {

namespace {

using FamilyTables = std::array<const CountTable*, kFamilies>;
using Matrix = nb::ndarray<float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

// A TermSink, with the arrays that it points into.
struct PythonSink : TermSink {
    Matrix out_array;
    InArray<float> coefficient_array = {};
    InArray<i64> start_array = {}, candidate_array = {};
};

PythonSink make_score_sink(Matrix scores, InArray<float> coefficients) {
    require(coefficients.ndim() == 2 && coefficients.shape(0) == scores.shape(0), kShapeMismatch);
    return {{scores.shape(0), scores.shape(1), coefficients.shape(1), scores.data(), coefficients.data()},
            scores,
            coefficients};
}

PythonSink make_term_sink(Matrix terms, size_t classes, InArray<i64> starts, InArray<i64> candidates) {
    const auto bounds = view(starts);
    require(!bounds.empty() && bounds.front() >= 0 && std::ranges::is_sorted(bounds), kShapeMismatch);
    require(static_cast<size_t>(bounds.back()) <= candidates.size() && terms.shape(0) == candidates.size(),
            kShapeMismatch);
    for (size_t row = 0; row + 1 < bounds.size(); ++row) {
        i64 last = -1;
        for (i64 i = bounds[row]; i < bounds[row + 1]; last = candidates.data()[i++])
            require(last < candidates.data()[i], "a row's candidates must ascend");
        require(last < static_cast<i64>(classes), "a candidate is not a class");
    }
    return {
        {bounds.size() - 1, classes, terms.shape(1), terms.data(), nullptr, starts.data(), candidates.data()},
        terms,
        {},
        starts,
        candidates};
}

void add_given_terms(const PythonSink& sink, InArray<float> terms, size_t first, size_t first_row) {
    require(terms.ndim() == 3 && terms.shape(2) == sink.classes, kShapeMismatch);
    const size_t n_terms = terms.shape(0), rows = terms.shape(1);
    require(first_row + rows <= sink.rows && first + n_terms <= sink.width, kShapeMismatch);
    run_without_gil([&] {
        for (size_t row = 0; row < rows; ++row) {
            for (size_t term = 0; term < n_terms; ++term) {
                const float* given = terms.data() + (term * rows + row) * sink.classes;
                sink.add(first_row + row, first + term, [&](size_t, size_t label) { return given[label]; });
            }
        }
    });
}

void add_class_term(const PythonSink& sink, InArray<float> by_class, size_t term) {
    require(by_class.size() == sink.classes && term < sink.width, kShapeMismatch);
    run_vectorised([&, given = by_class.data()] {
        for (size_t row = 0; row < sink.rows; ++row)
            sink.add(row, term, [&](size_t, size_t label) { return given[label]; });
    });
}

LeftOutRows check_rows(const InArray<double>& removed, bool multilabel, const TermSink& sink, size_t term) {
    require(removed.size() == sink.rows * (sink.classes + multilabel) && term < sink.width, kShapeMismatch);
    return {removed.data(), multilabel};
}

auto add_value(InArray<double> counts, InArray<double> totals, bool multilabel, double prior_rows,
               InArray<i64> indices, InArray<double> removed, const PythonSink& sink, size_t term) {
    const LeftOutRows rows = check_rows(removed, multilabel, sink, term);
    require(counts.ndim() == 2 && counts.shape(1) == totals.size(), kShapeMismatch);
    require(totals.size() == sink.classes + multilabel && indices.size() == sink.rows, kShapeMismatch);
    require(std::ranges::all_of(view(indices), [&](i64 i) { return i < static_cast<i64>(counts.shape(0)); }),
            "an index is out of range");
    const ValueCounts values{counts.data(), totals.data(), prior_rows};
    return to_array<bool>(
        run_without_gil([&] { return add_value_term(values, indices.data(), rows, sink, term); }),
        {sink.rows});
}

void add_gaussian(InArray<double> counted, InArray<double> sums, bool multilabel, InArray<double> z,
                  InArray<double> removed, const PythonSink& sink, size_t term) {
    const LeftOutRows rows = check_rows(removed, multilabel, sink, term);
    require(counted.size() == (1 + multilabel) * sink.classes && sums.size() == counted.size(),
            kShapeMismatch);
    require(z.size() == sink.rows, kShapeMismatch);
    run_without_gil([&] { add_gaussian_term(counted.data(), sums.data(), z.data(), rows, sink, term); });
}

LeftOutTexts check_texts(FamilyTables tables, const FeatureConfig& config, bool multilabel,
                         const StringColumn& texts, const InArray<double>& removed) {
    require(std::ranges::count(tables, nullptr) == 0, "each family needs a table");
    require(removed.size() == texts.cells.size() * tables[Words]->classes(), kShapeMismatch);
    return {tables, config, multilabel, texts.cells, removed.data()};
}

auto add_text(FamilyTables tables, const FeatureConfig& config, bool multilabel, const StringColumn& texts,
              InArray<double> removed, const PythonSink& sink, size_t first, bool uses_words,
              std::optional<double> min_quote_evidence) {
    LeftOutTexts left_out = check_texts(tables, config, multilabel, texts, removed);
    left_out.min_quote_evidence = min_quote_evidence;
    require(texts.cells.size() == sink.rows && tables[Words]->classes() == sink.classes + multilabel,
            kShapeMismatch);
    require(first + kFamilies * kTerms <= sink.width, kShapeMismatch);
    TextMeasures measures =
        run_without_gil([&] { return add_text_terms(left_out, uses_words, sink, first); });
    return std::pair(to_array<double>(std::move(measures.known_and_total), {sink.rows, 2}),
                     to_array<i64>(std::move(measures.work), {sink.rows}));
}

auto summarise_quotes(const CountTable& pairs, FeatureConfig config, bool multilabel,
                      const StringColumn& texts, InArray<double> removed, double min_evidence) {
    const size_t rows = texts.cells.size(), classes = pairs.classes();
    require(removed.size() == rows * classes && classes, kShapeMismatch);
    config.subwords = false;
    Buffer<double> summaries;
    run_without_gil([&] {
        QuoteFinder finder(pairs, multilabel, min_evidence);
        TextFeatures features;
        for (size_t row = 0; row < rows; ++row) {
            features.read(texts.cells[row], config);
            const QuoteSummary found = finder.find(features, view(removed).subspan(row * classes, classes));
            for (const double value : {found.evidence, found.rare, found.share, found.weight})
                summaries.push(value);
        }
    });
    return to_array<double>(std::move(summaries), {rows, 4});
}

nb::list list_margins(FamilyTables tables, const FeatureConfig& config, bool multilabel,
                      const StringColumn& texts, InArray<double> removed, InArray<double> coefficients,
                      InArray<i64> favoured, InArray<i64> against) {
    const LeftOutTexts left_out = check_texts(tables, config, multilabel, texts, removed);
    require(coefficients.size() == kFamilies * kTerms, kShapeMismatch);
    require(favoured.size() == texts.cells.size() && against.size() == favoured.size(), kShapeMismatch);
    auto margins = run_without_gil(
        [&] { return compute_margins(left_out, coefficients.data(), favoured.data(), against.data()); });
    nb::list arrays;
    for (Buffer<double>& family : margins) arrays.append(to_array(std::move(family)));
    return arrays;
}

}  // namespace

void bind_leave_one_out(nb::module_& m) {
    // A sink writes in place, so nanobind must refuse an array of the wrong type and not convert a copy.
    nb::class_<PythonSink>(m, "TermSink")
        .def_static("for_scores", make_score_sink, "scores"_a.noconvert(), "coefficients"_a)
        .def_static("for_terms", make_term_sink, "terms"_a.noconvert(), "n_classes"_a, "starts"_a,
                    "candidates"_a)
        .def("add", add_given_terms, "terms"_a, "first"_a, "first_row"_a = 0)
        .def("add_to_all_rows", add_class_term, "by_class"_a, "term"_a);
    m.def("loo_value_term", add_value, "counts"_a, "totals"_a, "multilabel"_a, "prior_rows"_a, "indices"_a,
          "removed"_a, "sink"_a, "term"_a);
    m.def("loo_gaussian_term", add_gaussian, "rows"_a, "sums"_a, "multilabel"_a, "z"_a, "removed"_a, "sink"_a,
          "term"_a);
    m.def("loo_terms", add_text, "tables"_a, "config"_a, "multilabel"_a, "texts"_a, "removed"_a, "sink"_a,
          "first"_a, "uses_words"_a = true, "min_quote_evidence"_a = nb::none());
    m.def("find_quotes", summarise_quotes, "pairs"_a, "config"_a, "multilabel"_a, "texts"_a, "removed"_a,
          "min_evidence"_a);
    m.def("loo_margins", list_margins, "tables"_a, "config"_a, "multilabel"_a, "texts"_a, "removed"_a,
          "coefficients"_a, "favoured"_a, "against"_a);
}

}  // namespace tally::python
