// Binds the scorer, the `auto` rule's weights and left-out terms, and word attribution.
#include "python/python.hpp"
#include "scoring/attribution.hpp"
#include "scoring/auto_weights.hpp"
#include "scoring/leave_one_out.hpp"
#include "scoring/scorer.hpp"

namespace tally::python {

namespace {

// A Scorer whose weights come from a Python function. Python's collector cannot see this reference to the
// function, so the function must not refer back to the scorer, or neither would ever be freed.
struct PythonScorer {
    PythonScorer(const FeatureConfig& config, nb::object weight_fn, size_t classes, bool distinct,
                 bool normalised, bool centred, size_t cache_bytes)
        : weight_fn(std::move(weight_fn)),
          scorer(config, {classes, distinct, normalised, centred, cache_bytes},
                 [this](Family family, std::span<const u64> keys) { return call_weight_fn(family, keys); }) {}

    WeightLookup call_weight_fn(Family family, std::span<const u64> keys) {
        nb::gil_scoped_acquire acquire;
        const nb::object result = weight_fn(int{family}, copy_to_array(keys));
        auto [known, values] = nb::cast<std::pair<InArray<bool>, InArray<double>>>(result);
        WeightLookup lookup;
        lookup.known.append(reinterpret_cast<const u8*>(known.data()), known.size());
        lookup.values = view(values);
        lookup.owner = std::make_shared<InArray<double>>(values);
        return lookup;
    }

    auto score(const StringColumn& texts) {
        Buffer<double> sums(texts.cells.size() * scorer.stride());
        run_without_gil([&] { scorer.score(texts.cells, sums.data()); });
        return to_array<double>(std::move(sums), {texts.cells.size(), scorer.stride()});
    }

    auto get_rows(int family, InArray<u64> keys, const StringColumn& spellings) {
        auto rows =
            run_without_gil([&] { return scorer.get_rows(to_family(family), view(keys), spellings.cells); });
        return to_array<float>(std::move(rows), {keys.size(), scorer.stride()});
    }

    nb::object weight_fn;
    Scorer scorer;
};

// The scores need not be contiguous, since they are usually a view of a scorer's wider rows.
auto argmax_rows(nb::ndarray<const double, nb::ndim<2>, nb::device::cpu> scores) {
    require(scores.shape(1) > 0, "there are no classes");
    Buffer<i64> best(scores.shape(0));
    for (size_t row = 0; row < best.size(); ++row)
        best[row] = argmax_last(&scores(row, 0), scores.shape(1), scores.stride(1));
    return to_array(std::move(best));
}

void init_auto_weights(AutoWeights* self, const CountTable& table, bool multilabel,
                       InArray<double> coefficients) {
    new (self) AutoWeights(table, multilabel, view(coefficients));
}

auto look_up_auto_weights(const AutoWeights& weights, InArray<u64> keys) {
    WeightLookup lookup = run_without_gil([&] { return weights.look_up(view(keys)); });
    const size_t classes = weights.classes();
    // The values were made for this call alone, so Python may change them.
    OutArray<double> values(const_cast<double*>(lookup.values.data()),
                            {lookup.values.size() / classes, classes},
                            make_owner(new std::shared_ptr<void>(lookup.owner)));
    return std::pair(to_array<bool>(std::move(lookup.known), {keys.size()}), values);
}

using FamilyTables = std::array<const CountTable*, kFamilies>;
using TermArray = nb::ndarray<float, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

LooTerms make_loo_terms(FamilyTables tables, const FeatureConfig& config, bool multilabel,
                        std::optional<double> min_quote_evidence = {}) {
    require(std::ranges::count(tables, nullptr) == 0, "each family needs a table");
    return LooTerms(tables, config, multilabel, min_quote_evidence);
}

auto add_loo_terms(FamilyTables tables, const FeatureConfig& config, bool multilabel,
                   const StringColumn& texts, InArray<double> removed, TermArray terms, size_t first,
                   std::optional<double> min_quote_evidence) {
    LooTerms loo = make_loo_terms(tables, config, multilabel, min_quote_evidence);
    const size_t rows = texts.cells.size();
    const size_t classes = loo.classes();
    const size_t table_classes = classes + multilabel;
    const size_t width = terms.shape(2);
    require(terms.shape(0) == rows && terms.shape(1) == classes, kShapeMismatch);
    require(removed.size() == rows * table_classes && first + kFamilies * kTerms <= width, kShapeMismatch);
    Buffer<double> known_and_total(rows * 2);
    size_t work = 0;
    run_without_gil([&] {
        for (size_t row = 0; row < rows; ++row) {
            float* out = terms.data() + row * classes * width + first;
            work += loo.add_terms(texts.cells[row], removed.data() + row * table_classes, out, width,
                                  &known_and_total[row * 2]);
        }
    });
    return std::pair(to_array<double>(std::move(known_and_total), {rows, 2}), work);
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

nb::list compute_loo_margins(FamilyTables tables, const FeatureConfig& config, bool multilabel,
                             const StringColumn& texts, InArray<double> removed, InArray<double> coefficients,
                             InArray<i64> favoured, InArray<i64> against) {
    LooTerms loo = make_loo_terms(tables, config, multilabel);
    const size_t rows = texts.cells.size();
    const size_t table_classes = loo.classes() + multilabel;
    require(removed.size() == rows * table_classes && coefficients.size() == kFamilies * kTerms,
            kShapeMismatch);
    require(favoured.size() == rows && against.size() == rows, kShapeMismatch);
    std::array<Buffer<double>, kFamilies> margins;
    run_without_gil([&] {
        for (size_t row = 0; row < rows; ++row) {
            loo.append_margins(texts.cells[row], removed.data() + row * table_classes, coefficients.data(),
                               static_cast<size_t>(favoured.data()[row]),
                               static_cast<size_t>(against.data()[row]), margins);
        }
    });
    nb::list arrays;
    for (Buffer<double>& family : margins) arrays.append(to_array(std::move(family)));
    return arrays;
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

}  // namespace

void bind_scoring(nb::module_& m) {
    nb::class_<PythonScorer>(m, "Scorer")
        .def(nb::init<const FeatureConfig&, nb::object, size_t, bool, bool, bool, size_t>(), "config"_a,
             "weight_fn"_a, "n_classes"_a, "distinct"_a, "normalised"_a, "centred"_a, "cache_bytes"_a)
        .def("score", &PythonScorer::score, "texts"_a)
        .def("rows", &PythonScorer::get_rows, "family"_a, "keys"_a, "spellings"_a);
    m.def("argmax_last", argmax_rows, "scores"_a);

    m.attr("TERMS") = kTerms;
    m.attr("ENTRY_TERMS") = kEntryTerms;
    nb::class_<AutoWeights>(m, "AutoWeights")
        .def("__init__", init_auto_weights, "table"_a, "multilabel"_a, "coefficients"_a)
        .def("__call__", look_up_auto_weights, "keys"_a);

    // `terms` is written in place, so nanobind must refuse the wrong type and not convert a copy.
    m.def("loo_terms", add_loo_terms, "tables"_a, "config"_a, "multilabel"_a, "texts"_a, "removed"_a,
          "terms"_a.noconvert(), "first"_a, "min_quote_evidence"_a = nb::none());
    m.def("find_quotes", summarise_quotes, "pairs"_a, "config"_a, "multilabel"_a, "texts"_a, "removed"_a,
          "min_evidence"_a);
    m.def("loo_margins", compute_loo_margins, "tables"_a, "config"_a, "multilabel"_a, "texts"_a, "removed"_a,
          "coefficients"_a, "favoured"_a, "against"_a);
    m.def("token_shares", compute_token_shares, "text"_a, "config"_a, "distinct"_a, "margins"_a);
    m.def("top_words", list_top_words, "texts"_a, "config"_a, "distinct"_a, "margins"_a, "most"_a);
}

}  // namespace tally::python
