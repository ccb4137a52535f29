#include "fit/svm.hpp"

#include <cmath>
#include <stdexcept>

namespace tally {

namespace {

enum Field : size_t { Size, Cost, Norm, Duals };  // A dual variable's sign is that of y, even when it is 0.

constexpr u32 kList = u32{1} << 31;  // Marks an entry of a group as a place in the lists, and not a feature.
constexpr size_t kCopy = 16;         // Lists are copied this many features at a time.
constexpr size_t kAhead = 24;        // How many features ahead weights are fetched.
constexpr float kTolerance = 0.1f;  // A margin this close to its optimum is left alone.

u32 bits(float value) { return std::bit_cast<u32>(value); }
float real(u32 word) { return std::bit_cast<float>(word); }

// Adds `scale` times the sum of Width columns of the features' weights to `out`.
template <size_t Width>
[[gnu::always_inline]] inline void add_columns(const float* weights, size_t stride, std::span<const u32> features, float scale,
                                               float* out) {
    Float4 sums[Width / 4] = {};
    for (const u32& feature : features) {
        const float* later = weights + (&feature)[kAhead] * stride;
        for (size_t i = 0; i < Width; i += 16) __builtin_prefetch(later + i);
        if (Width > 4 && Width % 16 != 4) __builtin_prefetch(later + Width - 1);
        for (size_t i = 0; i < Width / 4; ++i) sums[i] += load<Float4>(weights + feature * stride + 4 * i);
    }
    for (size_t i = 0; i < Width; ++i) out[i] += scale * sums[i / 4][i % 4];
}

}  // namespace

Refiner::Index::Slot& Refiner::Index::slot(u64 key) const {
    const size_t mask = slots_.size() - 1;
    size_t at = key & mask;
    while (slots_[at].value && slots_[at].key != key) at = (at + 1) & mask;
    return slots_[at];
}

Refiner::Refiner(size_t classes, float bias_factor) : classes_(classes), stride_((classes + 3) / 4 * 4) {
    squares_.push(bias_factor * bias_factor);
    lists_.zero(kCopy);
}

void Refiner::add_column(Reading reading, const std::array<std::span<const u64>, kFamilies>& keys, std::span<const float> factors,
                         Texts words) {
    if (factors.size() != keys[Words].size() + keys[Pairs].size() + keys[Subwords].size())
        throw std::invalid_argument("each feature needs a factor");
    if (features() + factors.size() >= kList) throw std::bad_alloc();
    Column column{reading, Index(keys[Words].size() + words.size()), Index(keys[Pairs].size())};
    Index subwords(keys[Subwords].size());
    auto feature = static_cast<u32>(features());
    for (u64 key : keys[Words]) column.words.set(key, feature++);
    for (u64 key : keys[Pairs]) column.pairs.set(key, feature++);
    for (u64 key : keys[Subwords]) subwords.set(key, feature++);
    for (float factor : factors) squares_.push(factor * factor);

    Buffer<u64> pieces;
    for (std::string_view word : words) {
        pieces.clear();
        append_subwords(word, pieces);
        if (!pieces.size()) continue;
        for (u64 piece : pieces) subwords.prefetch(piece);
        const u64 key = hash(word);
        const size_t start = lists_.size();
        if (start >= kList) throw std::bad_alloc();
        lists_.push(0);
        if (u32 own = column.words.find(key); own && own < kList) lists_.push(own);
        for (u64 piece : pieces)
            if (u32 found = subwords.find(piece)) lists_.push(found);
        lists_[start] = static_cast<u32>(lists_.size() - start - 1);
        column.words.set(key, kList | static_cast<u32>(start));
    }
    std::fill_n(lists_.extend(kCopy), kCopy, 0);
    columns_.push_back(std::move(column));
}

Records Refiner::encode(std::span<const Texts> cells, const bool* truth, std::span<const double> costs) {
    Records records;
    Buffer<u32>& out = records.words;
    Tokens tokens;
    Bag bag;
    Buffer<u64> pairs;
    repeats_.zero(features());
    for (size_t row = 0; row < costs.size(); ++row) {
        const size_t start = out.size();
        out.extend(Duals);
        for (size_t label = 0; label < classes_; ++label) out.push(bits(*truth++ ? 0.0f : -0.0f));
        size_t group = out.size();  // A group is its scale, how many entries it has, and those.
        for (u32 word : {bits(1), u32{1}, u32{0}}) out.push(word);
        auto add_bag = [&](const Index& index) {
            for (u64 key : bag.keys()) index.prefetch(key);
            for (u64 key : bag.keys())
                if (u32 entry = index.find(key)) out.push(entry), ++out[group + 1];
        };
        for (size_t at = 0; at < columns_.size(); ++at) {
            const auto& [reading, word_index, pair_index] = columns_[at];
            reading.read(cells[at][row], tokens);
            bag.fill(tokens.keys());
            if (!bag.size()) continue;
            if (u32 scale = bits(1 / std::sqrt(static_cast<float>(bag.size()))); scale != out[group]) {
                group = out.size();
                out.push(scale), out.push(0);
            }
            add_bag(word_index);
            if (!reading.pairs) continue;
            make_pairs(tokens.keys(), reading.buckets, pairs);
            bag.fill(pairs);
            add_bag(pair_index);
        }
        const size_t size = out.size() - start;
        expand(&out[start], size);
        out[start + Size] = static_cast<u32>(size);
        out[start + Cost] = bits(static_cast<float>(costs[row]));
        out[start + Norm] = bits(squared_norm());
        records.sizes.push(static_cast<i64>(size));
    }
    return records;
}

size_t Refiner::checked_size(std::span<const u32> records, i64 start) const {
    auto at = static_cast<size_t>(start);
    if (at >= records.size() || records[at] > records.size() - at || records[at] < Duals + classes_)
        throw std::invalid_argument("no record starts there");
    return records[at];
}

// Sets `found_` and `groups_`. A subword is found once for each word that holds it.
void Refiner::expand(const u32* record, size_t size) {
    found_.clear();
    groups_.clear();
    for (const u32* at = record + Duals + classes_; at < record + size; at += 2 + at[1]) {
        const std::span<const u32> entries(at + 2, at[1]);
        size_t count = 0;
        for (u32 entry : entries) count += entry & kList ? lists_[entry - kList] : 1;
        found_.reserve(found_.size() + count + kCopy + kAhead);
        u32* out = found_.extend(count);
        for (u32 entry : entries) {
            if (!(entry & kList)) {
                *out++ = entry;
                continue;
            }
            const u32* list = &lists_[entry - kList];
            for (size_t i = 0; i < *list; i += kCopy) std::memcpy(out + i, list + 1 + i, kCopy * sizeof(u32));
            out += *list;
        }
        std::fill_n(out, kAhead, 0);
        groups_.push({real(at[0]), found_.size()});
    }
}

float Refiner::squared_norm() {
    double norm = 0;
    size_t start = 0;
    for (auto [scale, end] : groups_) {
        double sum = 0;  // The first n odd numbers add up to n².
        for (; start < end; ++start) sum += squares_[found_[start]] * static_cast<float>(2 * repeats_[found_[start]]++ + 1);
        norm += sum * scale * scale;
    }
    for (u32 feature : found_) repeats_[feature] = 0;
    return static_cast<float>(norm);
}

void Refiner::sum(const float* weights, float* scores) const {
    std::fill_n(scores, stride_, 0.0f);
    size_t start = 0;
    for (auto [scale, end] : groups_) {
        const std::span<const u32> features(found_.data() + start, end - start);
        size_t at = 0;
        for (; at + 48 <= stride_; at += 48) add_columns<48>(weights + at, stride_, features, scale, scores + at);
        for (; at + 28 <= stride_; at += 28) add_columns<28>(weights + at, stride_, features, scale, scores + at);
        for (; at + 20 <= stride_; at += 20) add_columns<20>(weights + at, stride_, features, scale, scores + at);
        for (; at + 8 <= stride_; at += 8) add_columns<8>(weights + at, stride_, features, scale, scores + at);
        if (at < stride_) add_columns<4>(weights + at, stride_, features, scale, scores + at);
        start = end;
    }
}

// Adds `share` of x times `steps`, which has a number for each class and is mostly 0.
void Refiner::move(const float* steps, float share, float* weights) {
    moves_.clear();
    for (size_t at = 0; at < stride_; at += 4)
        if (std::any_of(steps + at, steps + at + 4, std::identity())) moves_.push({at, share * load<Float4>(steps + at)});
    if (!moves_.size()) return;
    const std::span<const Move> moves = moves_;
    const float* squares = squares_.data();
    const size_t stride = stride_;
    size_t start = 0;
    for (auto [scale, end] : groups_) {
        for (const u32& feature : std::span(found_.data() + start, end - start)) {
            __builtin_prefetch(squares + (&feature)[kAhead]);
            __builtin_prefetch(weights + (&feature)[kAhead] * stride + moves[0].first);
            const float x = scale * squares[feature];
            float* row = weights + feature * stride;
            for (const Move& move : moves) {
                const Float4 moved = load<Float4>(row + move.first) + x * move.steps;
                std::memcpy(row + move.first, &moved, sizeof moved);
            }
        }
        start = end;
    }
}

void Refiner::train(std::span<u32> records, std::span<const i64> starts, float* weights, bool afresh, float* mean,
                    std::span<const float> shares) {
    if (shares.size() && shares.size() != starts.size()) throw std::invalid_argument("each record needs a share");
    Buffer<float> scores(stride_), steps;
    steps.zero(stride_);
    vectorised([&] {
        for (const i64& at : starts) {
            const size_t size = checked_size(records, at);
            u32* record = records.data() + at;
            expand(record, size);
            sum(weights, scores.data());
            const float slack = 0.5f / real(record[Cost]), curvature = real(record[Norm]) + slack;
            for (size_t label = 0; label < classes_; ++label) {
                const float dual = real(record[Duals + label] & (afresh ? bits(-0.0f) : ~u32{0})), y = std::copysign(1.0f, dual);
                const float slope = y * (scores[label] + slack * dual) - 1;
                const float change = std::abs(slope) < kTolerance ? 0 : slope / curvature;
                const float next = std::copysign(std::max(y * dual - change, 0.0f), y);
                record[Duals + label] = bits(next);
                steps[label] = next - dual;
            }
            move(steps.data(), 1, weights);
            if (shares.size()) move(steps.data(), shares[static_cast<size_t>(&at - starts.data())], mean);
        }
    });
}

void Refiner::score(std::span<const u32> records, std::span<const i64> starts, const float* weights, float* out) {
    for (i64 at : starts) {
        const size_t size = checked_size(records, at);
        expand(records.data() + at, size);
        sum(weights, out);
        out += stride_;
    }
}

}  // namespace tally
