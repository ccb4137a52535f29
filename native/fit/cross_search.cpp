// Counts each cross over the rows, and differentiates the likelihood with respect to its left-out term.
#include "fit/cross_search.hpp"

#include <array>
#include <stdexcept>

#include "util/simd.hpp"

namespace tally {

namespace {

// The counts of one cross at a time, by cell and class. Only the cells that have rows take any room.
class CellCounts {
  public:
    CellCounts(const CountedRows& counted, const Binnings& binnings)
        : counted_(counted),
          n_rows_(counted.n_rows),
          n_classes_(counted.smoothing.size()),
          bins_(binnings.columns.size() * n_rows_),
          cells_(n_rows_),
          starts_(n_rows_) {
        for (size_t b = 0; b < binnings.columns.size(); ++b) {
            const auto table = binnings.tables.subspan(b * kCodes, kCodes);
            const u8* codes = &counted.codes[static_cast<size_t>(binnings.columns[b]) * n_rows_];
            u8* bins = bins_.data() + b * n_rows_;
            for (size_t row = 0; row < n_rows_; ++row) bins[row] = table[codes[row]];
            sizes_.push_back(*std::ranges::max_element(table) + 1u);
        }
    }

    void count(std::span<const i64> cross) {
        const size_t n_cells = find_cells(cross);
        const size_t n_used = n_cells <= n_rows_ ? n_cells : renumber_cells(n_cells);
        for (size_t row = 0; row < n_rows_; ++row) starts_[row] = cells_[row] * n_classes_;
        counts_.assign(n_used * n_classes_, 0.0);
        for (size_t i = 0; i < counted_.rows.size(); ++i)
            counts_[starts_[counted_.rows[i]] + counted_.classes[i]] += counted_.weights[i];
    }

    // Returns the weight of a class in the cell of a row.
    double get(i64 row, i64 label) const { return counts_[starts_[row] + label]; }

  private:
    // Writes each row's bins as the digits of one number, and returns how many such numbers there could be.
    size_t find_cells(std::span<const i64> cross) {
        std::ranges::fill(cells_, 0);
        size_t n_cells = 1;
        for (const i64 binning : cross) {
            if (binning < 0) continue;
            const u32 size = sizes_[binning];
            if ((n_cells *= size) > kMostCells) throw std::invalid_argument("a cross has too many cells");
            const u8* __restrict bins = bins_.data() + binning * n_rows_;
            u32* __restrict cells = cells_.data();
            for (size_t row = 0; row < n_rows_; ++row) cells[row] = cells[row] * size + bins[row];
        }
        return n_cells;
    }

    // Numbers the cells that have rows from 0, and returns how many there are.
    size_t renumber_cells(size_t n_cells) {
        if (numbers_.size() < n_cells) numbers_.resize(n_cells);
        used_.clear();
        for (u32& cell : cells_) {
            u32& number = numbers_[cell];
            if (!number) {
                used_.push_back(cell);
                number = static_cast<u32>(used_.size());
            }
            cell = number - 1;
        }
        for (const u32 cell : used_) numbers_[cell] = 0;
        return used_.size();
    }

    const CountedRows& counted_;
    const size_t n_rows_, n_classes_;
    Buffer<u8> bins_;           // By binning and row.
    std::vector<u32> sizes_;    // How many bins each binning has.
    std::vector<u32> cells_;    // For each row.
    std::vector<u32> numbers_;  // For each possible cell, 1 more than its new number, or else 0.
    std::vector<u32> used_;
    std::vector<size_t> starts_;  // Where the counts of each row's cell start.
    std::vector<double> counts_;
};

class Rater {
  public:
    Rater(const RivalSets& sets, std::span<const double> smoothing)
        : sets_(sets),
          n_sets_(sets.rows.size()),
          padded_((n_sets_ + 7) / 8 * 8),
          weights_(sets.weights.begin(), sets.weights.end()),
          probabilities_(sets.probabilities.begin(), sets.probabilities.end()),
          own_(n_sets_),
          rival_(n_sets_),
          mean_(padded_),
          square_(padded_) {
        weights_.resize(padded_);
        for (const i64 label : sets.classes) scales_.push_back(1 / smoothing[label]);
    }

    std::array<double, 3> rate(const CellCounts& counts) {
        // Each rival's term is taken relative to that of the row's own class.
        std::ranges::fill(mean_, 0.0f);
        std::ranges::fill(square_, 0.0f);
        find_odds(counts, 0, own_);
        for (size_t first = n_sets_; first < scales_.size(); first += n_sets_) {
            find_odds(counts, first, rival_);
            for (size_t set = 0; set < n_sets_; ++set) {
                const float term = fast_log(rival_[set] / own_[set]);
                mean_[set] += probabilities_[first + set] * term;
                square_[set] += probabilities_[first + set] * term * term;
            }
        }
        std::array<Float8, 3> lanes{};
        for (size_t set = 0; set < padded_; set += 8) {
            const Float8 weight = load<Float8>(&weights_[set]), mean = load<Float8>(&mean_[set]);
            lanes[0] -= weight * mean;
            lanes[1] += weight * (load<Float8>(&square_[set]) - mean * mean);
            lanes[2] += weight * mean * mean;
        }
        std::array<double, 3> sums{};
        for (size_t sum = 0; sum < sums.size(); ++sum)
            for (size_t lane = 0; lane < 8; ++lane) sums[sum] += lanes[sum][lane];
        return sums;
    }

  private:
    // Writes 1 + n / s for one candidate of every set. The limit keeps any ratio of two within a float.
    void find_odds(const CellCounts& counts, size_t first, std::vector<float>& odds) const {
        for (size_t set = 0; set < n_sets_; ++set) {
            const size_t i = first + set;
            const double left = counts.get(sets_.rows[set], sets_.classes[i]) - sets_.removed[i];
            odds[set] = static_cast<float>(left * scales_[i]);
        }
        for (float& value : odds) value = 1 + std::min(std::max(value, 0.0f), 1e30f);
    }

    const RivalSets& sets_;
    const size_t n_sets_, padded_;
    std::vector<float> weights_, probabilities_, own_, rival_, mean_, square_;
    std::vector<double> scales_;
};

}  // namespace

Buffer<double> rate_crosses(const CountedRows& counted, const RivalSets& sets, const Binnings& binnings,
                            std::span<const i64> crosses, size_t width) {
    CellCounts counts(counted, binnings);
    Rater rater(sets, counted.smoothing);
    Buffer<double> ratings;
    run_vectorised([&] {
        for (size_t first = 0; first < crosses.size(); first += width) {
            counts.count(crosses.subspan(first, width));
            const auto sums = rater.rate(counts);
            ratings.append(sums.data(), sums.size());
        }
    });
    return ratings;
}

}  // namespace tally
