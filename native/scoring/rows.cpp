// Writing rows of weights, and summing them.
#include "scoring/rows.hpp"

namespace tally {

namespace {

constexpr size_t kBatch = 256;

// Adds 4 × Lanes columns of dense rows to `out`. A fixed width lets the sums stay in registers.
template <size_t Lanes>
[[gnu::always_inline]] inline void add_columns(const float* numbers, std::span<const RowId> rows,
                                               double* out) {
    Double4 sums[Lanes] = {};
    for (RowId row : rows) {
#pragma GCC unroll 8
        for (size_t i = 0; i < Lanes; ++i) {
            const float* four = numbers + row / 2 + 4 * i;
            sums[i] += Double4{four[0], four[1], four[2], four[3]};
        }
    }
    for (size_t i = 0; i < Lanes; ++i) store(out + 4 * i, load<Double4>(out + 4 * i) + sums[i]);
}

[[gnu::always_inline]] inline void add_dense(const float* numbers, std::span<const RowId> rows, size_t stride,
                                             double* sum) {
    for (; stride >= 32; stride -= 32, numbers += 32, sum += 32) add_columns<8>(numbers, rows, sum);
    switch (stride / 4) {
        case 1:
            return add_columns<1>(numbers, rows, sum);
        case 2:
            return add_columns<2>(numbers, rows, sum);
        case 3:
            return add_columns<3>(numbers, rows, sum);
        case 4:
            return add_columns<4>(numbers, rows, sum);
        case 5:
            return add_columns<5>(numbers, rows, sum);
        case 6:
            return add_columns<6>(numbers, rows, sum);
        case 7:
            return add_columns<7>(numbers, rows, sum);
    }
}

// Adds sparse rows to `sum`. Their lengths are too mixed for a branch to be predicted, so the cells of the
// short ones are first copied end to end, always in a block of the same size.
[[gnu::always_inline]] inline void add_sparse(const float* numbers, std::span<const RowId> rows,
                                              double* sum) {
    auto add_cells = [=](const void* cells, size_t count) {
        for (size_t i = 0; i < count; ++i) {
            const auto cell = load<Cell>(static_cast<const char*>(cells) + i * sizeof(Cell));
            sum[cell.column] += cell.weight;
        }
    };
    Cell gathered[kBatch * kBlockCells];
    size_t gathered_count = 0;
    for (RowId row : rows) {
        const u32 count = load<u32>(numbers + row / 2);
        if (count > kBlockCells) {
            add_cells(numbers + row / 2 + 1, count);
            continue;
        }
        std::memcpy(gathered + gathered_count, numbers + row / 2 + 1, kBlockCells * sizeof(Cell));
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

void RowList::add_to(std::span<const RowId> rows, double* sum) const {
    run_vectorised([=, numbers = numbers_.data(), stride = stride_] {
        if (stride <= kNarrowStride) return add_dense(numbers, rows, stride, sum);
        for (size_t start = 0; start < rows.size(); start += kBatch) {
            // To save a branch, every row is written to both lists, and kept in at most one.
            RowId dense[kBatch], sparse[kBatch];
            size_t dense_count = 0, sparse_count = 0;
            for (RowId row : rows.subspan(start, std::min(kBatch, rows.size() - start))) {
                dense[dense_count] = sparse[sparse_count] = row;
                __builtin_prefetch(numbers + row / 2);
                dense_count += (row > kZeroRow) & ~row;
                sparse_count += (row > kZeroRow) & row;
            }
            for (size_t at = 16; at < std::min<size_t>(stride, 96) + 16; at += 16)
                for (size_t i = 0; i < dense_count; ++i) __builtin_prefetch(numbers + dense[i] / 2 + at);
            add_sparse(numbers, {sparse, sparse_count}, sum);
            if (dense_count) add_dense(numbers, {dense, dense_count}, stride, sum);
        }
    });
}

}  // namespace tally
