// Binds the scorer, the `auto` rule's weights, and word attribution.
#include <nanobind/stl/shared_ptr.h>

#include "python/python.hpp"
#include "scoring/attribution.hpp"
#include "scoring/auto_weights.hpp"
#include "scoring/scorer.hpp"
#include "scoring/value_term.hpp"

namespace tally::python {

namespace {

// Weights that a Python function gives in full. Python's collector cannot see this reference to the function,
// so the function must not refer back to the scorer, or neither would ever be freed.
class PythonWeights : public WeightSource {
  public:
    PythonWeights(nb::object weight_fn, size_t classes, bool centred)
        : weight_fn_(std::move(weight_fn)), classes_(classes), centred_(centred) {}

    RowLayout layout() const override { return {classes_}; }

    void make_rows(Family family, std::span<const u64> keys, NewRows& made) const override {
        nb::gil_scoped_acquire acquire;
        const auto answer =
            nb::cast<std::pair<InArray<bool>, InArray<double>>>(weight_fn_(int{family}, copy_to_array(keys)));
        const std::span<const bool> known = view(answer.first);
        const std::span<const double> weights = view(answer.second);
        require(known.size() == keys.size() && weights.size() == std::ranges::count(known, true) * classes_,
                "the weights do not match the features");
        run_without_gil([&] {
            Buffer<double> row;
            row.zero(layout().stride());
            const double* next = weights.data();
            for (u32 i = 0; i < keys.size(); ++i) {
                made.worth_caching.push(i);  // Asking Python again would be slow, even about an unknown one.
                if (!known[i]) continue;
                std::copy_n(next, classes_, row.data());
                next += classes_;
                // Centred before they are rounded, the weights keep more of the digits that matter.
                if (centred_) subtract_mean({row.data(), classes_});
                made.ids[i] = made.list.append(row.data());
            }
        });
    }

  private:
    nb::object weight_fn_;
    size_t classes_;
    bool centred_;
};

// AutoWeights are used without the help of Python, and stay sparse. They centre their scores themselves, so
// `centred` is only for a Python function.
void init_scorer(Scorer* self, const FeatureConfig& config, nb::object weight_fn, size_t classes,
                 bool distinct, bool normalised, bool centred, size_t cache_bytes) {
    std::shared_ptr<const WeightSource> source;
    if (nb::isinstance<AutoWeights>(weight_fn)) {
        source = nb::cast<std::shared_ptr<AutoWeights>>(weight_fn);
    } else {
        source = std::make_shared<PythonWeights>(std::move(weight_fn), classes, centred);
    }
    require(source->layout().classes == classes, kShapeMismatch);
    new (self) Scorer(config, {distinct, normalised, cache_bytes}, std::move(source));
}

auto score_texts(Scorer& scorer, const StringColumn& texts) {
    const size_t stride = scorer.layout().stride();
    Buffer<double> sums(texts.cells.size() * stride);
    run_without_gil([&] { scorer.score(texts.cells, sums.data()); });
    return to_array<double>(std::move(sums), {texts.cells.size(), stride});
}

auto get_scorer_rows(Scorer& scorer, int family, InArray<u64> keys, const StringColumn& spellings) {
    const size_t stride = scorer.layout().stride();
    Buffer<double> rows(keys.size() * stride);
    run_without_gil([&] { scorer.get_rows(to_family(family), view(keys), spellings.cells, rows.data()); });
    return to_array<double>(std::move(rows), {keys.size(), stride});
}

// The scores need not be contiguous, since they are usually a view of a scorer's wider rows.
auto argmax_rows(nb::ndarray<const double, nb::ndim<2>, nb::device::cpu> scores) {
    require(scores.shape(1) > 0, "there are no classes");
    Buffer<i64> best(scores.shape(0));
    for (size_t row = 0; row < best.size(); ++row)
        best[row] = argmax_last(&scores(row, 0), scores.shape(1), scores.stride(1));
    return to_array(std::move(best));
}

using FamilyTables = std::array<const CountTable*, kFamilies>;

void init_auto_weights(AutoWeights* self, FamilyTables tables, bool multilabel,
                       const std::vector<double>& coefficients) {
    new (self) AutoWeights(tables, multilabel, coefficients);
}

auto look_up_auto_weights(const AutoWeights& weights, int family, InArray<u64> keys) {
    const size_t classes = weights.layout().classes;
    Buffer<u8> known;
    Buffer<double> values, row(weights.layout().stride());
    run_without_gil([&] {
        NewRows made(weights.layout());
        made.reset(keys.size());
        weights.make_rows(to_family(family), view(keys), made);
        for (RowId id : made.ids) {
            known.push(id != kNoRow);
            if (id == kNoRow) continue;
            weights.expand(made.list, id, row.data());
            values.append(row.data(), classes);
        }
    });
    const size_t known_count = values.size() / classes;
    return std::pair(to_array<bool>(std::move(known), {keys.size()}),
                     to_array<double>(std::move(values), {known_count, classes}));
}

FamilyMargins view_margins(const std::vector<InArray<double>>& arrays) {
    require(arrays.size() == kFamilies, "each family needs an array of margins");
    return {view(arrays[Words]), view(arrays[Pairs]), view(arrays[Subwords])};
}

auto compute_token_shares(nb::bytes text, const FeatureConfig& config, bool distinct,
                          const std::vector<InArray<double>>& margins) {
    return to_array(share_among_tokens(view(text), config, distinct, view_margins(margins)));
}

nb::list list_top_words(const StringColumn& texts, const FeatureConfig& config, bool distinct,
                        const std::vector<InArray<double>>& margins, size_t most) {
    const FamilyMargins spans = view_margins(margins);
    const auto found =
        run_without_gil([&] { return find_top_words(texts.cells, config, distinct, spans, most); });
    nb::list rows;
    for (const std::vector<WordShare>& words : found) {
        nb::list row;
        for (const auto& [word, share] : words) row.append(nb::make_tuple(to_bytes(word), share));
        rows.append(row);
    }
    return rows;
}

auto make_value_terms(InArray<double> counts, InArray<double> rows, bool multilabel, double prior_rows) {
    require(counts.ndim() == 2 && counts.shape(1) == rows.size() && rows.size() > multilabel, kShapeMismatch);
    Buffer<double> terms = run_without_gil(
        [&] { return compute_value_terms(view(counts), view(rows), multilabel, prior_rows); });
    return to_array<double>(std::move(terms), {counts.shape(0), rows.size() - multilabel});
}

auto make_missing_terms(const CountTable& table, InArray<double> rows, bool multilabel, double prior_rows,
                        double factor) {
    require(table.classes() == rows.size() && rows.size() > multilabel, kShapeMismatch);
    std::vector<double> missing(rows.size());
    std::ranges::transform(view(rows), table.rows(), missing.begin(), std::minus());
    Buffer<double> terms = compute_value_terms(missing, view(rows), multilabel, prior_rows);
    for (double& term : terms) term *= factor;
    return to_array(std::move(terms));
}

}  // namespace

void bind_scoring(nb::module_& m) {
    nb::class_<Scorer>(m, "Scorer")
        .def("__init__", init_scorer, "config"_a, "weight_fn"_a, "n_classes"_a, "distinct"_a, "normalised"_a,
             "centred"_a, "cache_bytes"_a)
        .def("score", score_texts, "texts"_a)
        .def("rows", get_scorer_rows, "family"_a, "keys"_a, "spellings"_a);
    m.def("argmax_last", argmax_rows, "scores"_a);
    m.def("value_terms", make_value_terms, "counts"_a, "rows"_a, "multilabel"_a, "prior_rows"_a);
    m.def("missing_terms", make_missing_terms, "table"_a, "rows"_a, "multilabel"_a, "prior_rows"_a,
          "factor"_a);

    m.attr("TERMS") = kTerms;
    m.attr("ENTRY_TERMS") = kEntryTerms;
    nb::class_<AutoWeights>(m, "AutoWeights")
        .def("__init__", init_auto_weights, "tables"_a, "multilabel"_a, "coefficients"_a)
        .def("__call__", look_up_auto_weights, "family"_a, "keys"_a);

    m.def("token_shares", compute_token_shares, "text"_a, "config"_a, "distinct"_a, "margins"_a);
    m.def("top_words", list_top_words, "texts"_a, "config"_a, "distinct"_a, "margins"_a, "most"_a);
}

}  // namespace tally::python
