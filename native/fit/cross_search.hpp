// The inner loop of the search for interactions: how much would each of many crosses help the present fit?
//
// A cross puts each row in a cell, which is its bin in each of a few columns. The cross's term for class c is
// log(1 + n / s), where n is the weight of class c in the row's cell once the row has left it, and s is that
// class's smoothing. Up to a part that all classes share, that is the term of a category's value.
#pragma once

#include <vector>

#include "util/buffer.hpp"

namespace tally {

// The product of the numbers of bins in one cross may be at most this.
constexpr size_t kMostCells = size_t{1} << 20;
// A way of binning a column is a table from each of the column's codes to its bin.
constexpr size_t kCodes = 256;

// The rows that are counted: row `rows[i]` adds `weights[i]` to class `classes[i]`.
struct CountedRows {
    std::span<const u8> codes;  // By column and row.
    size_t n_rows;
    std::span<const i64> rows, classes;
    std::span<const double> weights;
    std::span<const double> smoothing;  // For each class.
};

// Each set is a row's own class, which comes first, and its rivals. The last three are by candidate and set.
struct RivalSets {
    std::span<const i64> rows;
    std::span<const double> weights;
    std::span<const i64> classes;
    std::span<const double> removed;  // The weight that leaves the counts with the row.
    std::span<const double> probabilities;
};

struct Binnings {
    std::span<const i64> columns;
    std::span<const u8> tables;  // By binning and code.
};

// `crosses` lists `width` binnings for each cross, with -1 in the places that a cross does not use.
//
// Returns three numbers for each cross, about a coefficient for its term that is now 0: the slope of the
// log-likelihood, its curvature, and the sum of the squares of the sets' own slopes.
Buffer<double> rate_crosses(const CountedRows& counted, const RivalSets& sets, const Binnings& binnings,
                            std::span<const i64> crosses, size_t width);

}  // namespace tally
