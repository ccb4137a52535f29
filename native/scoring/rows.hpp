// RowList, which holds rows of weights and adds them to sums. A row that is mostly zeros is held sparsely.
#pragma once

#include "util/buffer.hpp"
#include "util/simd.hpp"

namespace tally {

// Names a row of a RowList: twice the row's offset there, plus 1 if it is sparse.
using RowId = u32;
constexpr RowId kNoRow = 0;
constexpr RowId kZeroRow = 1;  // Every list has this row, which adds nothing.

// The order in which rows are added depends on which were in the cache, but a score must not. So weights are
// rounded to multiples of 2^-32, whose sums in a double are exact up to 2^21.
[[gnu::always_inline]] inline float round_weight(double weight) {
    constexpr double kShift = 0x1.8p20;  // Doubles of this size are 2^-32 apart.
    return static_cast<float>(weight + kShift - kShift);
}

struct Cell {
    u32 column;
    float weight;
};
// So many cells may be read from any sparse row, even a shorter one at the end of its list.
constexpr size_t kBlockCells = 8;
// Rows of up to so many columns are always dense.
constexpr size_t kNarrowStride = 16;

// A dense row is `stride` floats. A sparse row is a count, and then that many cells. The two forms of a row
// add exactly the same, so the choice between them is only one of speed and memory.
class RowList {
  public:
    // `stride` must be a multiple of 4.
    explicit RowList(size_t stride) : stride_(stride) { clear(); }

    // The list starts with zeros, which kNoRow and kZeroRow both name.
    void clear() { numbers_.zero(kNarrowStride); }
    size_t bytes() const { return numbers_.size() * sizeof(float); }

    // Appends a row that is zero but for `cells` columns. `fill(set)` calls `set(column, weight)` for each.
    template <class Fill>
    [[gnu::always_inline]] RowId append_cells(size_t cells, Fill fill) {
        const auto id = static_cast<RowId>(2 * numbers_.size());
        if (!is_sparse_enough(cells)) {
            float* row = extend(stride_);
            for (size_t at = 0; at < stride_; at += 4) store(row + at, Float4{});
            fill([=](size_t column, double weight) { row[column] = round_weight(weight); });
            return id;
        }
        float* out = extend(1 + 2 * cells);
        store(out++, static_cast<u32>(cells));
        fill([&](size_t column, double weight) {
            store(out, Cell{static_cast<u32>(column), round_weight(weight)});
            out += 2;
        });
        return id + 1;
    }
    // Appends a row that is given in full.
    RowId append(const double* weights);
    [[gnu::always_inline]] RowId append_copy(const RowList& from, RowId row) {
        if (row <= kZeroRow) return kZeroRow;
        const float* start = &from.numbers_[row / 2];
        const auto id = static_cast<RowId>(2 * numbers_.size() + row % 2);
        const size_t size = row % 2 ? 1 + 2 * size_t{load<u32>(start)} : stride_;
        // Both lists have room to spare at their ends, so whole blocks are copied.
        float* out = extend(size);
        for (size_t at = 0; at < size; at += 2 * kBlockCells)
            std::memcpy(out + at, start + at, kBlockCells * sizeof(Cell));
        return id;
    }

    // Returns a row's numbers if it is dense, or else null.
    float* find_dense(RowId row) { return row == kNoRow || row % 2 ? nullptr : &numbers_[row / 2]; }
    // Adds rows to `sum`, which has `stride` numbers. kNoRow adds nothing.
    void add_to(std::span<const RowId> rows, double* sum) const;

  private:
    float* extend(size_t count) {
        numbers_.reserve(numbers_.size() + count + 2 * kBlockCells);
        return numbers_.extend(count);
    }
    // A cell takes about as long to add as four columns of a dense row, and a sparse row has a fixed cost
    // too.
    bool is_sparse_enough(size_t cells) const { return stride_ > kNarrowStride && 4 * cells + 8 < stride_; }

    size_t stride_;
    Buffer<float> numbers_;
};

}  // namespace tally
