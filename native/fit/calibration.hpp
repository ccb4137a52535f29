// The derivatives that calibration needs, which fits one scale for some scores and an offset for each class.
#pragma once

#include "util/buffer.hpp"

namespace tally {

struct CalibrationProblem {
    const float* scores;  // By row and class.
    const bool* truth;    // The same: whether the row has the class.
    std::span<const double> weights;
    const i64* folds;
    size_t classes, n_folds;
    bool multilabel;  // Whether each class has a sigmoid of its own, or all share a softmax.
};

// The first and second derivatives of the weighted log loss.
struct CalibrationDerivatives {
    double scale_slope = 0, scale_curvature = 0;
    Buffer<double> offset_slopes, offset_curvatures;  // By fold and class.
};

// Differentiates at the logits `scale * scores + offsets`.
CalibrationDerivatives differentiate_calibration(const CalibrationProblem& problem, float scale,
                                                 const float* offsets);

}  // namespace tally
