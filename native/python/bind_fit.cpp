// Binds the softmax regression, the search for crosses and the SVM solver. Python drives each, step by step.
#include "fit/calibration.hpp"
#include "fit/cross_search.hpp"
#include "fit/softmax_regression.hpp"
#include "fit/svm.hpp"
#include "python/python.hpp"

namespace tally::python {

namespace {

auto compute_loss_grad_hessian(InArray<float> terms, InArray<i64> targets, InArray<double> weights,
                               InArray<float> coefficients) {
    require(terms.ndim() == 3, "the terms need three axes");
    const size_t rows = terms.shape(0);
    const size_t candidates = terms.shape(1);
    const size_t width = terms.shape(2);
    auto is_candidate = [&](u64 target) { return target < std::max<size_t>(candidates, 2); };
    require(targets.size() == rows && weights.size() == rows, kShapeMismatch);
    require(coefficients.size() == width && width % 8 == 0, kShapeMismatch);
    require(std::ranges::all_of(view(targets), is_candidate), kShapeMismatch);
    const SoftmaxProblem problem{terms.data(), view(targets), view(weights), candidates, width};
    LossDerivatives result =
        run_without_gil([&] { return differentiate_loss(problem, coefficients.data()); });
    return nb::make_tuple(result.loss, to_array(std::move(result.gradient)),
                          to_array<double>(std::move(result.hessian), {width, width}));
}

auto solve_system(InArray<double> matrix, InArray<double> vector) {
    require(matrix.size() == vector.size() * vector.size(), kShapeMismatch);
    return to_array(solve(view(matrix), view(vector)));
}

bool are_within(const InArray<i64>& indices, i64 lowest, size_t end) {
    return std::ranges::all_of(view(indices),
                               [&](i64 i) { return lowest <= i && i < static_cast<i64>(end); });
}

auto compute_calibration_derivatives(InArray<float> scores, InArray<bool> truth, InArray<double> weights,
                                     InArray<i64> folds, size_t n_folds, bool multilabel, float scale,
                                     InArray<float> offsets) {
    const size_t classes = offsets.size();
    require(classes && scores.size() == weights.size() * classes && truth.size() == scores.size(),
            kShapeMismatch);
    require(folds.size() == weights.size() && are_within(folds, 0, n_folds), "each row needs a fold");
    const CalibrationProblem problem{scores.data(), truth.data(), view(weights), folds.data(),
                                     classes,       n_folds,      multilabel};
    auto result = run_without_gil([&] { return differentiate_calibration(problem, scale, offsets.data()); });
    return nb::make_tuple(result.scale_slope, result.scale_curvature,
                          to_array<double>(std::move(result.offset_slopes), {n_folds, classes}),
                          to_array<double>(std::move(result.offset_curvatures), {n_folds, classes}));
}

auto compute_cross_ratings(InArray<u8> codes, InArray<i64> rows, InArray<i64> classes,
                           InArray<double> weights, InArray<double> smoothing, InArray<i64> set_rows,
                           InArray<double> set_weights, InArray<i64> set_classes, InArray<double> removed,
                           InArray<double> probabilities, InArray<i64> columns, InArray<u8> tables,
                           InArray<i64> crosses) {
    require(codes.ndim() == 2 && set_classes.ndim() == 2 && crosses.ndim() == 2, "an array needs two axes");
    const size_t n_rows = codes.shape(1), n_sets = set_rows.size();
    require(classes.size() == rows.size() && weights.size() == rows.size(), kShapeMismatch);
    require(set_weights.size() == n_sets && set_classes.shape(0) && set_classes.shape(1) == n_sets,
            kShapeMismatch);
    require(removed.size() == set_classes.size() && probabilities.size() == removed.size(), kShapeMismatch);
    require(tables.size() == columns.size() * kCodes && crosses.shape(1) && n_rows, kShapeMismatch);
    require(are_within(rows, 0, n_rows) && are_within(set_rows, 0, n_rows) &&
                are_within(classes, 0, smoothing.size()) && are_within(set_classes, 0, smoothing.size()) &&
                are_within(columns, 0, codes.shape(0)) && are_within(crosses, -1, columns.size()),
            "an index is out of range");
    const CountedRows counted{view(codes), n_rows, view(rows), view(classes), view(weights), view(smoothing)};
    const RivalSets sets{view(set_rows), view(set_weights), view(set_classes), view(removed),
                         view(probabilities)};
    const Binnings binnings{view(columns), view(tables)};
    Buffer<double> ratings = run_without_gil(
        [&] { return rate_crosses(counted, sets, binnings, view(crosses), crosses.shape(1)); });
    return to_array<double>(std::move(ratings), {crosses.shape(0), 3});
}

using RecordArray = nb::ndarray<u32, nb::c_contig, nb::device::cpu>;
using WeightMatrix = nb::ndarray<float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

ClassGroup to_group(const SvmSolver& solver, size_t first_class, const WeightMatrix& weights) {
    require(
        weights.shape(0) == solver.features() && weights.shape(1) % 4 == 0 && first_class < solver.classes(),
        kShapeMismatch);
    return {first_class, weights.shape(1), weights.data()};
}

void add_column(SvmSolver& solver, const FeatureConfig& config, std::array<InArray<u64>, kFamilies> keys,
                InArray<float> factors, const StringColumn& words) {
    const std::array spans{view(keys[Words]), view(keys[Pairs]), view(keys[Subwords])};
    run_without_gil([&] { solver.add_column(config, spans, view(factors), words.cells); });
}

auto encode(const SvmSolver& solver, std::vector<const StringColumn*> columns, InArray<bool> truth,
            InArray<double> costs) {
    const size_t rows = costs.size();
    require(columns.size() == solver.columns() && truth.size() == rows * solver.classes(), kShapeMismatch);
    std::vector<StringSpan> cells;
    for (const StringColumn* column : columns) {
        require(column && column->cells.size() == rows, kShapeMismatch);
        cells.emplace_back(column->cells);
    }
    EncodedRows encoded = run_without_gil([&] { return solver.encode(cells, truth.data(), view(costs)); });
    return std::pair(to_array(std::move(encoded.records)), to_array(std::move(encoded.sizes)));
}

void train(const SvmSolver& solver, RecordArray records, InArray<i64> starts, WeightMatrix weights,
           bool first_pass, WeightMatrix mean, InArray<float> shares, size_t first_class) {
    const ClassGroup group = to_group(solver, first_class, weights);
    require(to_group(solver, first_class, mean).stride == group.stride, kShapeMismatch);
    const std::span<u32> writable(records.data(), records.size());
    run_without_gil(
        [&] { solver.train(writable, view(starts), group, first_pass, mean.data(), view(shares)); });
}

auto score(const SvmSolver& solver, InArray<u32> records, InArray<i64> starts, WeightMatrix weights) {
    const ClassGroup group = to_group(solver, 0, weights);
    Buffer<float> scores(starts.size() * group.stride);
    run_without_gil([&] { solver.score(view(records), view(starts), group, scores.data()); });
    return to_array<float>(std::move(scores), {starts.size(), group.stride});
}

}  // namespace

void bind_fit(nb::module_& m) {
    m.def("loss_grad_hessian", compute_loss_grad_hessian, "terms"_a, "targets"_a, "weights"_a,
          "coefficients"_a);
    m.def("differentiate_calibration", compute_calibration_derivatives, "scores"_a, "truth"_a, "weights"_a,
          "folds"_a, "n_folds"_a, "multilabel"_a, "scale"_a, "offsets"_a);
    m.def("solve", solve_system, "matrix"_a, "vector"_a);
    m.attr("MOST_CELLS") = kMostCells;
    m.def("rate_crosses", compute_cross_ratings, "codes"_a, "rows"_a, "classes"_a, "weights"_a, "smoothing"_a,
          "set_rows"_a, "set_weights"_a, "set_classes"_a, "removed"_a, "probabilities"_a, "columns"_a,
          "tables"_a, "crosses"_a);

    // `train` writes three arrays in place, so nanobind must refuse the wrong type and not convert a copy.
    nb::class_<SvmSolver>(m, "SvmSolver")
        .def(nb::init<size_t, float>(), "n_classes"_a, "bias_factor"_a)
        .def("add_column", add_column, "config"_a, "keys"_a, "factors"_a, "words"_a)
        .def("encode", encode, "columns"_a, "truth"_a, "costs"_a)
        .def("train", train, "records"_a.noconvert(), "starts"_a, "weights"_a.noconvert(), "first_pass"_a,
             "mean"_a.noconvert(), "shares"_a, "first_class"_a = 0)
        .def("score", score, "records"_a, "starts"_a, "weights"_a);
}

}  // namespace tally::python
