// The two halves of Newton's method for a softmax regression: the loss's derivatives, and a linear solver.
//
// Fitted coefficients must be the same to the last bit every time, which a BLAS does not promise. So these
// sum in one fixed order, on one thread.
#pragma once

#include "util/buffer.hpp"

namespace tally {

// Each row chooses among `candidates`, and each candidate has `width` terms. A candidate's score is its terms
// times the coefficients. A lone candidate competes with a second one whose terms are all zero.
struct SoftmaxProblem {
    const float* terms;               // By row, candidate and term.
    std::span<const i64> targets;     // Each row's right candidate.
    std::span<const double> weights;  // Each row's weight in the loss.
    size_t candidates;
    size_t width;  // This must be a multiple of 8.
};

struct LossDerivatives {
    double loss = 0;
    Buffer<double> gradient, hessian;
};

// Returns the weighted sum of -log P(target), and its derivatives with respect to the coefficients.
LossDerivatives differentiate_loss(const SoftmaxProblem& problem, const float* coefficients);

// Solves A x = b for a symmetric, positive definite A, by Cholesky's method. If rounding has left no
// curvature in some direction, x has no component in that direction.
Buffer<double> solve(std::span<const double> a, std::span<const double> b);

}  // namespace tally
