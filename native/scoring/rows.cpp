// Writing rows of weights, and summing them.
#include "scoring/rows.hpp"

namespace tally {

namespace {

constexpr size_t kBatch = 256;

// Adds 4 × Lanes columns of dense rows to `out`. A fixed width lets the sums stay in registers.
template <size_t Lanes>
[[gnu::always_inline]] inline void add_columns(const float* numbers, std::span<const u32> offsets,
                                               double* out) {
    Double4 sums[Lanes] = {};
    for (u32 offset : offsets) {
#pragma GCC unroll 8
        for (size_t i = 0; i < Lanes; ++i) {
            const float* four = numbers + offset + 4 * i;
            sums[i] += Double4{four[0], four[1], four[2], four[3]};
        }
    }
    for (size_t i = 0; i < Lanes; ++i) store(out + 4 * i, load<Double4>(out + 4 * i) + sums[i]);
}

// Adds sparse rows to `sum`. Their lengths are too mixed for a branch to be predicted, so the cells of the
// short ones are first copied end to end, always in a block of the same size.
[[gnu::always_inline]] inline void add_sparse(const float* numbers, std::span<const u32> offsets,
                                              double* sum) {
    auto add_cells = [=](const void* cells, size_t count) {
        for (size_t i = 0; i < count; ++i) {
            const auto cell = load<Cell>(static_cast<const char*>(cells) + i * sizeof(Cell));
            sum[cell.column] += cell.weight;
        }
    };
    Cell gathered[kBatch * kBlockCells];
    size_t gathered_count = 0;
    for (u32 offset : offsets) {
        const u32 count = load<u32>(numbers + offset);
        if (count > kBlockCells) {
            add_cells(numbers + offset + 1, count);
            continue;
        }
        std::memcpy(gathered + gathered_count, numbers + offset + 1, kBlockCells * sizeof(Cell));
        gathered_count += count;
    }
    add_cells(gathered, gathered_count);
}

}  // namespace

RowId RowList::append(const double* weights) {
    RowId id;
    run_vectorised([&, stride = stride_] {
        size_t cells = 0;
        for (size_t column = 0; column < stride; ++column) cells += weights[column] != 0;
        if (is_sparse_enough(cells)) {
            id = append_cells(cells, [=](auto set) {
                for (size_t column = 0; column < stride; ++column)
                    if (weights[column] != 0) set(column, weights[column]);
            });
        } else {
            id = static_cast<RowId>(2 * numbers_.size());
            std::transform(weights, weights + stride, extend(stride), round_weight);
        }
    });
    return id;
}

RowId RowList::append_copy(const RowList& from, RowId row) {
    if (row <= kZeroRow) return kZeroRow;
    const float* start = &from.numbers_[row / 2];
    const auto id = static_cast<RowId>(2 * numbers_.size() + row % 2);
    const size_t size = row % 2 ? 1 + 2 * size_t{load<u32>(start)} : stride_;
    std::copy_n(start, size, extend(size));
    return id;
}

void RowList::add_to(std::span<const RowId> rows, double* sum) const {
    run_vectorised([=, numbers = numbers_.data(), stride = stride_] {
        for (size_t start = 0; start < rows.size(); start += kBatch) {
            // To save a branch, every offset is written to both lists, and kept in at most one.
            u32 dense[kBatch], sparse[kBatch];
            size_t dense_count = 0, sparse_count = 0;
            for (RowId row : rows.subspan(start, std::min(kBatch, rows.size() - start))) {
                dense[dense_count] = sparse[sparse_count] = row / 2;
                dense_count += (row > kZeroRow) & ~row;
                sparse_count += (row > kZeroRow) & row;
            }
            add_sparse(numbers, {sparse, sparse_count}, sum);
            if (!dense_count) continue;
            const std::span<const u32> offsets(dense, dense_count);
            size_t at = 0;
            for (; at + 24 <= stride; at += 24) add_columns<6>(numbers + at, offsets, sum + at);
            for (; at + 8 <= stride; at += 8) add_columns<2>(numbers + at, offsets, sum + at);
            if (at < stride) add_columns<1>(numbers + at, offsets, sum + at);
        }
    });
}

}  // namespace tally
