// Sums rows of weights, and keeps the cache that holds them.
#include "scoring/scorer.hpp"

#include <cmath>
#include <mutex>
#include <stdexcept>

namespace tally {

namespace {

// Row 0 of the cache stands for a free slot. Row 1 is shared by all the features that add nothing.
constexpr u32 kZeroRow = 1;

[[gnu::always_inline]] inline Double4 widen(const float* four) {
    return Double4{four[0], four[1], four[2], four[3]};
}

// Adds 4 × Lanes columns of the chosen rows to `out`. A fixed width lets the sums stay in registers.
template <size_t Lanes>
[[gnu::always_inline]] inline void add_columns(const float* rows, size_t stride, std::span<const u32> chosen,
                                               double* out) {
    Double4 sums[Lanes] = {};
    for (u32 row : chosen) {
        const float* weights = rows + row * stride;
#pragma GCC unroll 8
        for (size_t i = 0; i < Lanes; ++i) sums[i] += widen(weights + 4 * i);
    }
    for (size_t i = 0; i < Lanes; ++i) store(out + 4 * i, load<Double4>(out + 4 * i) + sums[i]);
}

void add_rows(const float* rows, size_t stride, std::span<const u32> chosen, double* out) {
    if (chosen.empty()) return;
    run_vectorised([=] {
        size_t at = 0;
        for (; at + 24 <= stride; at += 24) add_columns<6>(rows + at, stride, chosen, out + at);
        for (; at + 8 <= stride; at += 8) add_columns<2>(rows + at, stride, chosen, out + at);
        if (at < stride) add_columns<1>(rows + at, stride, chosen, out + at);
    });
}

[[gnu::always_inline]] inline double add_up(const double* values, size_t count) {
    Double4 even{}, odd{};
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        even += load<Double4>(values + i);
        odd += load<Double4>(values + i + 4);
    }
    even += odd;
    double sum = (even[0] + even[1]) + (even[2] + even[3]);
    for (; i < count; ++i) sum += values[i];
    return sum;
}

// The order in which rows are added depends on which were in the cache, but a score must not. So weights are
// rounded to multiples of 2^-32, whose sums in a double are exact.
float round_weight(double weight) {
    constexpr double kShift = 0x1.8p20;  // Doubles of this size are 2^-32 apart.
    return static_cast<float>(weight + kShift - kShift);
}

}  // namespace

// Adds the rows of one family's features to sums. Making rows may call Python, so features that are not in
// the cache are put off until there are enough to make together.
class Scorer::RowAdder {
  public:
    RowAdder(Scorer& scorer, Family family)
        : scorer_(scorer),
          family_(family),
          most_missing_(std::clamp<size_t>((1 << 16) / scorer.stride_, 16, 2048)) {}

    // `sum` is complete only after flush(). `get_spelling(i)` returns the spelling of `keys[i]`.
    template <class GetSpelling>
    void add(std::span<const u64> keys, double* sum, GetSpelling get_spelling) {
        // A batch is short enough that what is prefetched for it is still there when it is used.
        constexpr size_t kBatch = 256;
        for (size_t start = 0; start < keys.size(); start += kBatch) {
            auto batch = keys.subspan(start, std::min(kBatch, keys.size() - start));
            u32 hits[kBatch];    // The rows to add.
            u32 misses[kBatch];  // The positions in `batch` of the keys that are not in the cache.
            size_t hit_count = 0, miss_count = 0;
            {
                std::shared_lock lock(scorer_.mutex_);
                const Buffer<CacheSlot>& index = scorer_.indices_[family_].slots;
                const CacheSlot* slots = index.data();
                const float* rows = scorer_.rows_.data();
                const size_t mask = index.size() - 1;
                const size_t stride = scorer_.stride_;
                const size_t last_prefetched = std::min<size_t>(stride, 96) - 1;
                for (u64 key : batch) __builtin_prefetch(slots + (key & mask));
                for (u32 i = 0; i < batch.size(); ++i) {
                    size_t slot = batch[i] & mask;
                    while (slots[slot].key != batch[i] && slots[slot].row) slot = (slot + 1) & mask;
                    // To save a branch, every row is written, but only one that adds something is kept.
                    const u32 found = slots[slot].row;
                    hits[hit_count] = found;
                    hit_count += found > kZeroRow;
                    if (!found) [[unlikely]]
                        misses[miss_count++] = i;
                    const float* row = rows + found * stride;
                    __builtin_prefetch(row + last_prefetched);
                    for (size_t at = 0; at < last_prefetched; at += 16) __builtin_prefetch(row + at);
                }
                add_rows(rows, stride, {hits, hit_count}, sum);
            }
            for (size_t i = 0; i < miss_count; ++i)
                defer(batch[misses[i]], get_spelling(start + misses[i]), sum);
        }
    }

    // Makes the rows that were put off, adds them to their sums, and caches them.
    void flush() {
        if (!deferred_.size()) return;
        std::vector<std::string_view> spellings(spellings_.begin(), spellings_.end());
        const NewRows made = scorer_.make_rows(family_, missing_.keys(), spellings);
        const size_t stride = scorer_.stride_;
        run_vectorised([&] {
            for (auto [feature, sum] : deferred_) {
                if (!made.numbers[feature]) continue;
                const float* row = &made.rows[(made.numbers[feature] - 1) * stride];
                for (size_t i = 0; i < stride; i += 4)
                    store(sum + i, load<Double4>(sum + i) + widen(row + i));
            }
        });
        scorer_.cache_rows(family_, missing_.keys(), made);
        deferred_.clear();
        spellings_.clear();
    }

  private:
    struct DeferredAdd {
        u32 feature;  // An index into `missing_`.
        double* sum;
    };

    void defer(u64 key, std::string_view spelling, double* sum) {
        if (!deferred_.size()) missing_.reset(most_missing_);
        const u32 feature = missing_.add(key, 0);
        if (family_ == Words && feature == spellings_.size()) spellings_.emplace_back(spelling);
        deferred_.push({feature, sum});
        if (missing_.size() == most_missing_ || deferred_.size() == 16 * most_missing_) flush();
    }

    Scorer& scorer_;
    Family family_;
    size_t most_missing_;
    KeyBag missing_;
    std::vector<std::string> spellings_;  // Of the missing words. They are copies, since tokens are reused.
    Buffer<DeferredAdd> deferred_;
};

Scorer::Scorer(FeatureConfig config, ScorerOptions options, WeightFn weight_fn)
    : config_(config),
      options_(options),
      weight_fn_(std::move(weight_fn)),
      stride_((options.classes + 2 + 3) / 4 * 4) {
    clear_cache();
}

void Scorer::score(StringSpan texts, double* out) {
    std::fill_n(out, texts.size() * stride_, 0.0);
    RowAdder words(*this, Words), pairs(*this, Pairs);
    TokenList tokens;
    KeyBag bag;
    Buffer<u64> pair_keys;
    Buffer<u32> distinct_words;
    for (size_t text = 0; text < texts.size(); ++text) {
        double* sum = out + text * stride_;
        if (text + 1 < texts.size()) __builtin_prefetch(texts[text + 1].data());
        config_.tokenise(texts[text], tokens);
        if (options_.distinct) {
            bag.fill(tokens.keys());
            distinct_words.push(static_cast<u32>(bag.size()));
            words.add(bag.keys(), sum, [&](size_t i) { return tokens.spelling(bag.first_position(i)); });
        } else {
            words.add(tokens.keys(), sum, [&](size_t i) { return tokens.spelling(i); });
        }
        if (!config_.pairs) continue;
        make_pairs(tokens.keys(), config_.buckets, pair_keys);
        if (options_.distinct) bag.fill(pair_keys);
        pairs.add(options_.distinct ? bag.keys() : pair_keys, sum, [](size_t) { return std::string_view(); });
    }
    words.flush();
    pairs.flush();
    if (!options_.normalised) return;
    for (size_t text = 0; text < distinct_words.size(); ++text) {
        const double scale = 1 / std::sqrt(std::max(distinct_words[text], 1u));
        for (size_t label = 0; label < classes(); ++label) out[text * stride_ + label] *= scale;
    }
}

Buffer<float> Scorer::get_rows(Family family, std::span<const u64> keys, StringSpan spellings) {
    const NewRows made = make_rows(family, keys, spellings);
    Buffer<float> rows;
    rows.zero(keys.size() * stride_);
    for (size_t i = 0; i < keys.size(); ++i)
        if (made.numbers[i])
            std::copy_n(&made.rows[(made.numbers[i] - 1) * stride_], stride_, &rows[i * stride_]);
    return rows;
}

Scorer::NewRows Scorer::make_rows(Family family, std::span<const u64> keys, StringSpan spellings) {
    const size_t classes = options_.classes;
    const size_t stride = stride_;
    const WeightLookup lookup = weight_fn_(family, keys);
    const auto known = static_cast<size_t>(std::ranges::count_if(lookup.known, std::identity()));
    const bool has_spellings = family != Words || spellings.size() == keys.size();
    if (lookup.known.size() != keys.size() || lookup.values.size() != known * classes || !has_spellings)
        throw std::invalid_argument("the weights do not match the features");

    // A word's own weights are not rounded yet, so its subwords are summed apart to keep their sum exact.
    Buffer<double> subword_sums, zeros;
    zeros.zero(stride);
    if (family == Words && config_.subwords) {
        subword_sums.zero(keys.size() * stride);
        RowAdder adder(*this, Subwords);
        Buffer<u64> subwords;
        for (size_t i = 0; i < keys.size(); ++i) {
            subwords.clear();
            append_subwords(spellings[i], subwords);
            adder.add(subwords, &subword_sums[i * stride], [](size_t) { return std::string_view(); });
        }
        adder.flush();
    }

    NewRows made;
    made.rows.reserve((family == Words ? keys.size() : known) * stride);
    made.numbers.zero(keys.size());
    run_vectorised([&] {
        const double* next_weights = lookup.values.data();
        u32 rows = 0;
        for (size_t i = 0; i < keys.size(); ++i) {
            // An unknown word still needs a row, for its subwords and its token mass.
            if (!lookup.known[i] && family != Words) continue;
            made.numbers[i] = ++rows;
            float* row = made.rows.extend(stride);
            const double* weights = zeros.data();
            if (lookup.known[i]) {
                weights = next_weights;
                next_weights += classes;
            }
            const double* from_subwords = subword_sums.size() ? &subword_sums[i * stride] : zeros.data();
            const double mean =
                options_.centred ? add_up(weights, classes) / static_cast<double>(classes) : 0;
            store(row + stride - 4, Float4{});  // This zeroes the padding.
            float& known_mass = row[classes];
            float& total_mass = row[classes + 1];
            known_mass = 0;
            total_mass = 0;
            for (size_t label = 0; label < classes; ++label)
                row[label] = round_weight(weights[label] - mean + from_subwords[label]);
            if (family != Words) continue;
            total_mass = config_.whole ? 1 : token_mass(spellings[i]);
            known_mass = lookup.known[i] ? total_mass : 0;
        }
    });
    return made;
}

void Scorer::CacheIndex::insert(CacheSlot slot) {
    const size_t mask = slots.size() - 1;
    size_t at = slot.key & mask;
    while (slots[at].row && slots[at].key != slot.key) at = (at + 1) & mask;
    used += !slots[at].row;  // Another thread may have cached the same key meanwhile.
    slots[at] = slot;
}

void Scorer::cache_rows(Family family, std::span<const u64> keys, const NewRows& made) {
    std::unique_lock lock(mutex_);
    // A full cache is simply emptied. Common features soon return, and a hit needs no bookkeeping.
    size_t bytes = rows_.size() * sizeof(float);
    for (const CacheIndex& index : indices_) bytes += index.slots.size() * sizeof(CacheSlot);
    if (bytes > options_.cache_bytes) clear_cache();

    CacheIndex& index = indices_[family];
    if (2 * (index.used + keys.size()) > index.slots.size()) {
        const CacheIndex old = std::exchange(index, {});
        index.slots.zero(std::bit_ceil(2 * (old.used + keys.size())));
        // The earliest rows mostly belong to the commonest features. Inserting them first saves them probing.
        auto is_early = [](CacheSlot slot) { return slot.row > kZeroRow && slot.row < 4096; };
        for (bool early : {true, false})
            for (CacheSlot slot : old.slots)
                if (slot.row && is_early(slot) == early) index.insert(slot);
    }
    for (u64 key : keys) __builtin_prefetch(&index.slots[key & (index.slots.size() - 1)]);
    const auto last_row = static_cast<u32>(rows_.size() / stride_ - 1);
    for (size_t i = 0; i < keys.size(); ++i)
        index.insert({keys[i], made.numbers[i] ? last_row + made.numbers[i] : kZeroRow});
    rows_.append(made.rows.data(), made.rows.size());
}

void Scorer::clear_cache() {
    for (CacheIndex& index : indices_) {
        index = {};
        index.slots.zero(512);
    }
    rows_.zero((kZeroRow + 1) * stride_);
}

}  // namespace tally
