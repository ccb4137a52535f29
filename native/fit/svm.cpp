// Encodes rows for the SVM, and takes the steps of dual coordinate descent. svm.hpp describes the records.
#include "fit/svm.hpp"

#include <cmath>
#include <functional>
#include <stdexcept>

namespace tally {

namespace {

// The offsets of a record's fields. A dual variable has the sign of y, even when it is zero, so the labels
// need no room of their own.
enum RecordField : size_t { Size, Cost, SquaredNorm, Duals };

constexpr u32 kListFlag = u32{1} << 31;  // An item with this bit is an offset into `lists_`.
constexpr size_t kCopyBlock = 16;      // Lists are copied in whole blocks of this many, so they need padding.
constexpr size_t kPrefetchAhead = 24;  // Weights are prefetched this many features ahead.
constexpr size_t kMaxWidth = 48;       // The sums of this many classes fit in the registers.
constexpr float kTolerance = 0.1f;     // A dual variable whose slope is smaller than this is left alone.

u32 to_bits(float value) {
    return std::bit_cast<u32>(value);
}

float to_float(u32 bits) {
    return std::bit_cast<float>(bits);
}

// Adds `scale` times the sum of Width columns of the features' weights to `out`. A fixed width lets the sums
// stay in registers. `features` must be followed by kPrefetchAhead readable numbers.
template <size_t Width>
[[gnu::always_inline]] inline void add_columns(const float* weights, size_t stride,
                                               std::span<const u32> features, float scale, float* out) {
    Float4 sums[Width / 4] = {};
    for (const u32& feature : features) {
        const float* later = weights + (&feature)[kPrefetchAhead] * stride;
        for (size_t i = 0; i < Width; i += 16) __builtin_prefetch(later + i);
        // The columns may reach into one more cache line than that loop touched.
        if (Width > 4 && Width % 16 != 4) __builtin_prefetch(later + Width - 1);
        for (size_t i = 0; i < Width / 4; ++i) sums[i] += load<Float4>(weights + feature * stride + 4 * i);
    }
    for (size_t i = 0; i < Width; ++i) out[i] += scale * sums[i / 4][i % 4];
}

// Does the same for `width` columns, which is a multiple of four and at most Width.
template <size_t Width = kMaxWidth>
[[gnu::always_inline]] inline void add_some_columns(size_t width, const float* weights, size_t stride,
                                                    std::span<const u32> features, float scale, float* out) {
    if constexpr (Width > 4) {
        if (width < Width) return add_some_columns<Width - 4>(width, weights, stride, features, scale, out);
    }
    add_columns<Width>(weights, stride, features, scale, out);
}

}  // namespace

SvmSolver::ItemIndex::Slot& SvmSolver::ItemIndex::find_slot(u64 key) const {
    const size_t mask = slots_.size() - 1;
    size_t at = key & mask;
    while (slots_[at].item && slots_[at].key != key) at = (at + 1) & mask;
    return slots_[at];
}

SvmSolver::SvmSolver(size_t classes, float bias_factor) : classes_(classes) {
    squared_factors_.push(bias_factor * bias_factor);
    lists_.zero(kCopyBlock);
}

void SvmSolver::add_column(FeatureConfig config, const std::array<std::span<const u64>, kFamilies>& keys,
                           std::span<const float> factors, StringSpan words) {
    if (factors.size() != keys[Words].size() + keys[Pairs].size() + keys[Subwords].size())
        throw std::invalid_argument("each feature needs a factor");
    if (features() + factors.size() >= kListFlag) throw std::bad_alloc();
    ColumnIndex column{config, ItemIndex(keys[Words].size() + words.size()), ItemIndex(keys[Pairs].size())};
    ItemIndex subword_index(keys[Subwords].size());
    auto feature = static_cast<u32>(features());
    for (u64 key : keys[Words]) column.words.set(key, feature++);
    for (u64 key : keys[Pairs]) column.pairs.set(key, feature++);
    for (u64 key : keys[Subwords]) subword_index.set(key, feature++);
    for (float factor : factors) squared_factors_.push(factor * factor);

    // Listing a word's subwords in every record would make the records many times larger. So each word that
    // has subwords gets one list, and its item refers to that.
    Buffer<u64> subwords;
    for (std::string_view word : words) {
        subwords.clear();
        append_subwords(word, subwords);
        if (!subwords.size()) continue;
        for (u64 subword : subwords) subword_index.prefetch(subword);
        const u64 key = hash(word);
        const size_t start = lists_.size();
        if (start >= kListFlag) throw std::bad_alloc();
        lists_.push(0);
        const u32 word_feature = column.words.find(key);
        if (word_feature && word_feature < kListFlag) lists_.push(word_feature);
        for (u64 subword : subwords) {
            const u32 subword_feature = subword_index.find(subword);
            if (subword_feature) lists_.push(subword_feature);
        }
        lists_[start] = static_cast<u32>(lists_.size() - start - 1);
        column.words.set(key, kListFlag | static_cast<u32>(start));
    }
    std::fill_n(lists_.extend(kCopyBlock), kCopyBlock, 0);
    columns_.push_back(std::move(column));
}

EncodedRows SvmSolver::encode(std::span<const StringSpan> cells, const bool* truth,
                              std::span<const double> costs) const {
    EncodedRows encoded;
    Buffer<u32>& out = encoded.records;
    TokenList tokens;
    KeyBag bag;
    Buffer<u64> pairs;
    size_t group = 0;  // Where the open group starts in `out`.
    auto start_group = [&](float scale) {
        group = out.size();
        out.push(to_bits(scale));
        out.push(0);
    };
    auto add_item = [&](u32 item) {
        out.push(item);
        ++out[group + 1];
    };
    auto add_bag = [&](const ItemIndex& index) {
        for (u64 key : bag.keys()) index.prefetch(key);
        for (u64 key : bag.keys()) {
            const u32 item = index.find(key);
            if (item) add_item(item);
        }
    };
    Row loaded;
    Buffer<u32> repeats;
    repeats.zero(features());
    for (size_t row = 0; row < costs.size(); ++row) {
        const size_t start = out.size();
        out.extend(Duals);
        for (size_t label = 0; label < classes_; ++label)
            out.push(to_bits(truth[row * classes_ + label] ? 0.0f : -0.0f));
        start_group(1);
        add_item(0);  // Every row has the bias.
        for (size_t at = 0; at < columns_.size(); ++at) {
            const ColumnIndex& column = columns_[at];
            column.config.tokenise(cells[at][row], tokens);
            bag.fill(tokens.keys());
            if (!bag.size()) continue;
            const float scale = 1 / std::sqrt(static_cast<float>(bag.size()));
            if (to_bits(scale) != out[group]) start_group(scale);
            add_bag(column.words);
            if (!column.config.pairs) continue;
            make_pairs(tokens.keys(), column.config.buckets, pairs);
            bag.fill(pairs);
            add_bag(column.pairs);
        }
        const size_t size = out.size() - start;
        load_row(&out[start], size, loaded);
        out[start + Size] = static_cast<u32>(size);
        out[start + Cost] = to_bits(static_cast<float>(costs[row]));
        out[start + SquaredNorm] = to_bits(compute_squared_norm(loaded, repeats.data()));
        encoded.sizes.push(static_cast<i64>(size));
    }
    return encoded;
}

size_t SvmSolver::check_record(std::span<const u32> records, i64 start) const {
    const auto at = static_cast<size_t>(start);
    if (at >= records.size() || records[at] > records.size() - at || records[at] < Duals + classes_)
        throw std::invalid_argument("no record starts there");
    return records[at];
}

// A subword appears in the row once for each word that holds it.
void SvmSolver::load_row(const u32* record, size_t size, Row& row) const {
    row.features.clear();
    row.groups.clear();
    for (const u32* group = record + Duals + classes_; group < record + size; group += 2 + group[1]) {
        const std::span<const u32> items(group + 2, group[1]);
        size_t count = 0;
        for (u32 item : items) count += item & kListFlag ? lists_[item - kListFlag] : 1;
        row.features.reserve(row.features.size() + count + kCopyBlock + kPrefetchAhead);
        u32* out = row.features.extend(count);
        for (u32 item : items) {
            if (!(item & kListFlag)) {
                *out++ = item;
                continue;
            }
            const u32* list = &lists_[item - kListFlag];
            for (size_t i = 0; i < *list; i += kCopyBlock)
                std::memcpy(out + i, list + 1 + i, kCopyBlock * sizeof(u32));
            out += *list;
        }
        std::fill_n(out, kPrefetchAhead, 0);
        row.groups.push({to_float(group[0]), row.features.size()});
    }
}

float SvmSolver::compute_squared_norm(const Row& row, u32* repeats) const {
    double norm = 0;
    size_t at = 0;
    for (auto [scale, end] : row.groups) {
        // A feature that appears n times must count n² times, and n² is the sum of the first n odd numbers.
        double sum = 0;
        for (; at < end; ++at) {
            const u32 feature = row.features[at];
            sum += squared_factors_[feature] * static_cast<float>(2 * repeats[feature] + 1);
            ++repeats[feature];
        }
        norm += sum * scale * scale;
    }
    for (u32 feature : row.features) repeats[feature] = 0;
    return static_cast<float>(norm);
}

void SvmSolver::compute_scores(const Row& row, ClassGroup group, float* scores) {
    std::fill_n(scores, group.stride, 0.0f);
    size_t start = 0;
    for (auto [scale, end] : row.groups) {
        const std::span<const u32> features(row.features.data() + start, end - start);
        // Each call is a pass over the features, so take as many classes at once as are left.
        for (size_t at = 0; at < group.stride; at += kMaxWidth)
            add_some_columns(group.stride - at, group.weights + at, group.stride, features, scale,
                             scores + at);
        start = end;
    }
}

// Adds each class's step × x to its weights. Most steps are zero, so only the blocks that have one are given.
void SvmSolver::apply_steps(const Row& row, std::span<const StepBlock> blocks, size_t stride,
                            float* weights) const {
    const float* squared_factors = squared_factors_.data();
    size_t start = 0;
    for (auto [scale, end] : row.groups) {
        for (const u32& feature : std::span(row.features.data() + start, end - start)) {
            const u32 later = (&feature)[kPrefetchAhead];
            __builtin_prefetch(squared_factors + later);
            __builtin_prefetch(weights + later * stride + blocks[0].offset);
            // The factor enters twice: once in x, and once because the weights are stored multiplied by it.
            const float x = scale * squared_factors[feature];
            float* own = weights + feature * stride;
            for (const StepBlock& block : blocks)
                store(own + block.offset, load<Float4>(own + block.offset) + x * block.steps);
        }
        start = end;
    }
}

void SvmSolver::train(std::span<u32> records, std::span<const i64> starts, ClassGroup group, bool first_pass,
                      float* mean, std::span<const float> shares) const {
    if (shares.size() && shares.size() != starts.size())
        throw std::invalid_argument("each record needs a share");
    const size_t classes = std::min(group.stride, classes_ - group.first);
    Row row;
    Buffer<StepBlock> blocks;
    Buffer<float> scores(group.stride), steps;
    steps.zero(group.stride);
    run_vectorised([&] {
        const u32 dual_mask = first_pass ? to_bits(-0.0f) : ~u32{0};  // The first pass keeps only the sign.
        for (size_t i = 0; i < starts.size(); ++i) {
            const size_t size = check_record(records, starts[i]);
            u32* record = records.data() + starts[i];
            u32* duals = record + Duals + group.first;
            load_row(record, size, row);
            compute_scores(row, group, scores.data());
            // In the dual problem, the squared loss becomes a ridge on each variable.
            const float ridge = 0.5f / to_float(record[Cost]);
            const float curvature = to_float(record[SquaredNorm]) + ridge;
            for (size_t label = 0; label < classes; ++label) {
                // Take Newton's step on this one variable, but do not let it cross zero.
                const float dual = to_float(duals[label] & dual_mask);
                const float y = std::copysign(1.0f, dual);
                const float slope = y * (scores[label] + ridge * dual) - 1;
                const float change = std::abs(slope) < kTolerance ? 0 : slope / curvature;
                const float new_dual = std::copysign(std::max(y * dual - change, 0.0f), y);
                // A needless write would take the cache line from the threads that train other groups.
                if (to_bits(new_dual) != duals[label]) duals[label] = to_bits(new_dual);
                steps[label] = new_dual - dual;
            }
            blocks.clear();
            for (size_t at = 0; at < group.stride; at += 4)
                if (std::any_of(&steps[at], &steps[at] + 4, std::identity()))
                    blocks.push({at, load<Float4>(&steps[at])});
            if (!blocks.size()) continue;
            apply_steps(row, blocks, group.stride, group.weights);
            if (!shares.size()) continue;
            for (StepBlock& block : blocks) block.steps *= shares[i];
            apply_steps(row, blocks, group.stride, mean);
        }
    });
}

void SvmSolver::score(std::span<const u32> records, std::span<const i64> starts, ClassGroup group,
                      float* out) const {
    Row row;
    for (i64 start : starts) {
        const size_t size = check_record(records, start);
        load_row(records.data() + start, size, row);
        compute_scores(row, group, out);
        out += group.stride;
    }
}

}  // namespace tally
