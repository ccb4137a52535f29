#include "scoring/scorer.hpp"

#include <cmath>
#include <mutex>
#include <stdexcept>

namespace tally {

namespace {

constexpr u32 kZeroRow = 1;  // Shared by all the features that add nothing.

[[gnu::always_inline]] inline Double4 widened(const float* four) { return Double4{four[0], four[1], four[2], four[3]}; }

// Adds 4 × Lanes columns of the chosen rows to `out`, keeping the sums in registers.
template <size_t Lanes>
[[gnu::always_inline]] inline void add_columns(const float* rows, size_t stride, std::span<const u32> chosen, double* out) {
    Double4 sums[Lanes] = {};
    for (u32 row : chosen) {
        const float* weights = rows + row * stride;
#pragma GCC unroll 8
        for (size_t i = 0; i < Lanes; ++i) sums[i] += widened(weights + 4 * i);
    }
    for (size_t i = 0; i < Lanes; ++i) store(out + 4 * i, load<Double4>(out + 4 * i) + sums[i]);
}

void add_rows(const float* rows, size_t stride, std::span<const u32> chosen, double* out) {
    if (chosen.empty()) return;
    vectorised([=] {
        size_t at = 0;
        for (; at + 24 <= stride; at += 24) add_columns<6>(rows + at, stride, chosen, out + at);
        for (; at + 8 <= stride; at += 8) add_columns<2>(rows + at, stride, chosen, out + at);
        if (at < stride) add_columns<1>(rows + at, stride, chosen, out + at);
    });
}

[[gnu::always_inline]] inline double sum_of(const double* values, size_t count) {
    Double4 even{}, odd{};
    size_t i = 0;
    for (; i + 8 <= count; i += 8) even += load<Double4>(values + i), odd += load<Double4>(values + i + 4);
    even += odd;
    double sum = (even[0] + even[1]) + (even[2] + even[3]);
    for (; i < count; ++i) sum += values[i];
    return sum;
}

// A float that is a multiple of 2^-32. Sums of these in a double are exact, so a score does not depend
// on which rows were in the cache.
float snapped(double weight) {
    constexpr double kShift = 0x1.8p20;
    return static_cast<float>(weight + kShift - kShift);
}

}  // namespace

// Adds the rows of one family's features to sums. Rows that are not cached wait, to be made together.
class Scorer::Adder {
  public:
    Adder(Scorer& scorer, Family family)
        : scorer_(scorer), family_(family), most_(std::clamp<size_t>((1 << 16) / scorer.stride_, 16, 2048)) {}

    // `sum` is complete only after finish(). `spell(i)` is the spelling of `keys[i]`.
    template <class Spell>
    void add(std::span<const u64> keys, double* sum, Spell spell) {
        constexpr size_t kStretch = 256;  // Short enough that what is fetched ahead is still there when used.
        for (size_t start = 0; start < keys.size(); start += kStretch) {
            auto stretch = keys.subspan(start, std::min(kStretch, keys.size() - start));
            u32 found[kStretch], absent[kStretch];
            size_t absences = 0, adding = 0;
            {
                std::shared_lock lock(scorer_.mutex_);
                const Buffer<Slot>& cache = scorer_.caches_[family_].slots;
                const Slot* slots = cache.data();
                const float* rows = scorer_.rows_.data();
                const size_t mask = cache.size() - 1, stride = scorer_.stride_, fetched = std::min<size_t>(stride, 96) - 1;
                for (u64 key : stretch) __builtin_prefetch(slots + (key & mask));
                for (u32 i = 0; i < stretch.size(); ++i) {
                    size_t slot = stretch[i] & mask;
                    while (slots[slot].key != stretch[i] && slots[slot].row) slot = (slot + 1) & mask;
                    const u32 place = found[adding] = slots[slot].row;
                    adding += place > kZeroRow;
                    if (!place) [[unlikely]] absent[absences++] = i;
                    const float* row = rows + place * stride;
                    __builtin_prefetch(row + fetched);
                    for (size_t at = 0; at < fetched; at += 16) __builtin_prefetch(row + at);
                }
                add_rows(rows, stride, {found, adding}, sum);
            }
            for (size_t i = 0; i < absences; ++i) wait(stretch[absent[i]], spell(start + absent[i]), sum);
        }
    }

    void finish() {
        if (!waiting_.size()) return;
        std::vector<std::string_view> spellings(spellings_.begin(), spellings_.end());
        const Made made = scorer_.make(family_, missing_.keys(), spellings);
        const size_t stride = scorer_.stride_;
        vectorised([&] {
            for (auto [feature, sum] : waiting_) {
                if (!made.places[feature]) continue;
                const float* row = &made.rows[(made.places[feature] - 1) * stride];
                for (size_t i = 0; i < stride; i += 4) store(sum + i, load<Double4>(sum + i) + widened(row + i));
            }
        });
        scorer_.remember(family_, missing_.keys(), made);
        waiting_.clear();
        spellings_.clear();
    }

  private:
    struct Waiting {
        u32 feature;
        double* sum;
    };

    void wait(u64 key, std::string_view spelling, double* sum) {
        if (!waiting_.size()) missing_.reset(most_);
        u32 row = missing_.add(key, 0);
        if (family_ == Words && row == spellings_.size()) spellings_.emplace_back(spelling);
        waiting_.push({row, sum});
        if (missing_.size() == most_ || waiting_.size() == 16 * most_) finish();
    }

    Scorer& scorer_;
    Family family_;
    size_t most_;
    Bag missing_;
    std::vector<std::string> spellings_;
    Buffer<Waiting> waiting_;
};

Scorer::Scorer(Reading reading, Scoring scoring, MakeWeights make)
    : reading_(reading), scoring_(scoring), make_(std::move(make)), stride_((scoring.classes + 2 + 3) / 4 * 4) {
    clear();
}

void Scorer::score(Texts texts, double* out) {
    auto unspelled = [](size_t) { return std::string_view(); };
    std::fill_n(out, texts.size() * stride_, 0.0);
    Adder words(*this, Words), pairs(*this, Pairs);
    Tokens tokens;
    Bag bag;
    Buffer<u64> pair_keys;
    Buffer<u32> lengths;
    for (size_t row = 0; row < texts.size(); ++row) {
        double* sum = out + row * stride_;
        if (row + 1 < texts.size()) __builtin_prefetch(texts[row + 1].data());
        reading_.read(texts[row], tokens);
        if (scoring_.distinct) {
            bag.fill(tokens.keys());
            lengths.push(static_cast<u32>(bag.size()));
            words.add(bag.keys(), sum, [&](size_t i) { return tokens.spelling(bag.first(i)); });
        } else {
            words.add(tokens.keys(), sum, [&](size_t i) { return tokens.spelling(i); });
        }
        if (!reading_.pairs) continue;
        make_pairs(tokens.keys(), reading_.buckets, pair_keys);
        if (scoring_.distinct) bag.fill(pair_keys);
        pairs.add(scoring_.distinct ? bag.keys() : pair_keys, sum, unspelled);
    }
    words.finish();
    pairs.finish();
    if (!scoring_.normalised) return;
    for (size_t row = 0; row < lengths.size(); ++row) {
        double scale = 1 / std::sqrt(std::max(lengths[row], 1u));
        for (size_t i = 0; i < classes(); ++i) out[row * stride_ + i] *= scale;
    }
}

Buffer<float> Scorer::rows(Family family, std::span<const u64> keys, Texts spellings) {
    const Made made = make(family, keys, spellings);
    Buffer<float> rows;
    rows.zero(keys.size() * stride_);
    for (size_t i = 0; i < keys.size(); ++i)
        if (made.places[i]) std::copy_n(&made.rows[(made.places[i] - 1) * stride_], stride_, &rows[i * stride_]);
    return rows;
}

Scorer::Made Scorer::make(Family family, std::span<const u64> keys, Texts spellings) {
    const size_t m = classes(), stride = stride_;
    const Weights own = make_(family, keys);
    auto known = static_cast<size_t>(std::ranges::count_if(own.known, std::identity()));
    if (own.known.size() != keys.size() || own.values.size() != known * m || (family == Words && spellings.size() != keys.size()))
        throw std::invalid_argument("the weights do not match the features");
    Buffer<double> inherited, zeros;  // What the subwords add is summed apart, which keeps that sum exact.
    zeros.zero(stride);
    if (family == Words && reading_.subwords) {
        inherited.zero(keys.size() * stride);
        Adder subwords(*this, Subwords);
        Buffer<u64> pieces;
        for (size_t i = 0; i < keys.size(); ++i) {
            pieces.clear();
            append_subwords(spellings[i], pieces);
            subwords.add(pieces, &inherited[i * stride], [](size_t) { return std::string_view(); });
        }
        subwords.finish();
    }
    Made made;
    made.rows.reserve((family == Words ? keys.size() : known) * stride);
    made.places.zero(keys.size());
    vectorised([&] {
        const double* next = own.values.data();
        u32 rows = 0;
        for (size_t i = 0; i < keys.size(); ++i) {
            if (!own.known[i] && family != Words) continue;
            made.places[i] = ++rows;
            float* row = made.rows.extend(stride);
            const double* weights = own.known[i] ? std::exchange(next, next + m) : zeros.data();
            const double* more = inherited.size() ? &inherited[i * stride] : zeros.data();
            const double mean = scoring_.centred ? sum_of(weights, m) / static_cast<double>(m) : 0;
            store(row + stride - 4, Float4{});
            row[m] = row[m + 1] = 0;
            for (size_t label = 0; label < m; ++label) row[label] = snapped(weights[label] - mean + more[label]);
            if (family != Words) continue;
            row[m + 1] = reading_.whole ? 1 : substance(spellings[i]);
            row[m] = own.known[i] ? row[m + 1] : 0;
        }
    });
    return made;
}

void Scorer::clear() {
    for (Cache& cache : caches_) {
        cache = {};
        cache.slots.zero(512);
    }
    rows_.zero(2 * stride_);  // Row 0 stands for a free slot; then comes kZeroRow.
}

void Scorer::place(Cache& cache, Slot slot) {
    const size_t mask = cache.slots.size() - 1;
    size_t at = slot.key & mask;
    while (cache.slots[at].row && cache.slots[at].key != slot.key) at = (at + 1) & mask;
    cache.used += !cache.slots[at].row;
    cache.slots[at] = slot;
}

void Scorer::remember(Family family, std::span<const u64> keys, const Made& made) {
    std::unique_lock lock(mutex_);
    size_t bytes = rows_.size() * sizeof(float);
    for (const Cache& cache : caches_) bytes += cache.slots.size() * sizeof(Slot);
    if (bytes > scoring_.cache_bytes) clear();
    Cache& cache = caches_[family];
    if (2 * (cache.used + keys.size()) > cache.slots.size()) {
        Cache old = std::exchange(cache, {});
        cache.slots.zero(std::bit_ceil(2 * (old.used + keys.size())));
        // The earliest rows are mostly the commonest features: place them first, in their own slots.
        for (bool early : {true, false})
            for (Slot slot : old.slots)
                if (slot.row && (slot.row > kZeroRow && slot.row < 4096) == early) place(cache, slot);
    }
    for (u64 key : keys) __builtin_prefetch(&cache.slots[key & (cache.slots.size() - 1)]);
    const auto before = static_cast<u32>(rows_.size() / stride_ - 1);
    for (size_t i = 0; i < keys.size(); ++i) place(cache, {keys[i], made.places[i] ? before + made.places[i] : kZeroRow});
    rows_.append(made.rows.data(), made.rows.size());
}

}  // namespace tally
