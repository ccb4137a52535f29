// Sums the rows of texts' features, and has those made that are not in the cache.
#include "scoring/scorer.hpp"

#include <cmath>
#include <stdexcept>
#include <vector>

namespace tally {

// Makes the rows of one family's features. It keeps its memory from one batch to the next.
class Scorer::RowMaker {
  public:
    RowMaker(Scorer& scorer, Family family) : scorer_(scorer), family_(family), made_(scorer.layout_) {}

    // The result is valid until the next call.
    const NewRows& make(std::span<const u64> keys, StringSpan spellings) {
        made_.reset(keys.size());
        scorer_.source_->make_rows(family_, keys, made_);
        if (family_ == Words) complete_words(spellings);
        return made_;
    }

  private:
    void complete_words(StringSpan spellings);
    void sum_subwords(StringSpan spellings);

    Scorer& scorer_;
    Family family_;
    NewRows made_;
    Buffer<double> sums_;
    Buffer<u64> subword_keys_;
    std::unique_ptr<RowAdder> subwords_;
};

// Adds the rows of one family's features to sums. Rows are far quicker to make in batches, so features that
// are not in the cache are put off until there are enough of them.
class Scorer::RowAdder {
  public:
    RowAdder(Scorer& scorer, Family family)
        : cache_(scorer.cache_),
          family_(family),
          maker_(scorer, family),
          // Just under a power of two, so that the bag's table is no larger than it need be.
          most_missing_(std::clamp<size_t>((1 << 16) / scorer.layout_.stride(), 16, 2000)) {}

    // `sum` is complete only after flush(). `get_spelling(i)` returns the spelling of the word `keys[i]`.
    template <class GetSpelling>
    void add(std::span<const u64> keys, double* sum, GetSpelling get_spelling) {
        for (size_t start = 0; start < keys.size(); start += RowCache::kBatch) {
            const auto batch = keys.subspan(start, std::min(RowCache::kBatch, keys.size() - start));
            u32 misses[RowCache::kBatch];
            const size_t miss_count = cache_.add_cached(family_, batch, sum, misses);
            for (size_t i = 0; i < miss_count; ++i) {
                if (!deferred_.size()) missing_.reset(most_missing_);
                const u32 feature = missing_.add(batch[misses[i]], 0);
                if (family_ == Words && feature == spelling_ends_.size()) {
                    const std::string_view spelling = get_spelling(start + misses[i]);
                    letters_.append(spelling.data(), spelling.size());
                    spelling_ends_.push(letters_.size());
                }
                deferred_.push(feature);
                if (missing_.size() < most_missing_ && deferred_.size() < 16 * most_missing_) continue;
                targets_.push({sum, deferred_.size()});
                flush();
            }
            // The last miss may have been flushed. Then `sum` is complete, and may be gone by the next flush.
            if (miss_count && deferred_.size()) targets_.push({sum, deferred_.size()});
        }
    }
    void add(std::span<const u64> keys, double* sum) {
        add(keys, sum, [](size_t) { return std::string_view(); });
    }

    // Makes the rows that were put off, adds them to their sums, and offers them to the cache.
    void flush() {
        if (!deferred_.size()) return;
        spellings_.clear();
        for (size_t start = 0; size_t end : spelling_ends_) {
            spellings_.emplace_back(&letters_[start], end - start);
            start = end;
        }
        const NewRows& made = maker_.make(missing_.keys(), spellings_);
        for (u32& feature : deferred_) feature = made.ids[feature];
        for (size_t start = 0; auto [sum, end] : targets_) {
            made.list.add_to({deferred_.data() + start, end - start}, sum);
            start = end;
        }
        cache_.insert(family_, missing_.keys(), made);
        deferred_.clear();
        targets_.clear();
        letters_.clear();
        spelling_ends_.clear();
    }

  private:
    // The sum that awaits the features of `deferred_` from the end of the last target up to `end`.
    struct Target {
        double* sum;
        size_t end;
    };

    RowCache& cache_;
    Family family_;
    RowMaker maker_;
    size_t most_missing_;
    KeyBag missing_;
    Buffer<u32> deferred_;  // Indices into `missing_`.
    Buffer<Target> targets_;
    // The spellings of the missing words. They are copies, since a text's tokens give way to the next text's.
    Buffer<char> letters_;
    Buffer<size_t> spelling_ends_;
    std::vector<std::string_view> spellings_;
};

// Adds each word's subwords and token masses to its own row. An unknown word has those too.
void Scorer::RowMaker::complete_words(StringSpan spellings) {
    const RowLayout& layout = scorer_.layout_;
    const size_t count = made_.ids.size(), stride = layout.stride();
    if (spellings.size() != count) throw std::invalid_argument("each word needs its spelling");
    const bool has_subwords = scorer_.config_.subwords;
    if (has_subwords) sum_subwords(spellings);
    made_.worth_caching.clear();
    for (u32 i = 0; i < count; ++i) {
        RowId& id = made_.ids[i];
        auto set_masses = [&](auto* row) {
            row[layout.total_mass()] = scorer_.config_.whole ? 1 : token_mass(spellings[i]);
            row[layout.known_mass()] = id == kNoRow ? 0 : row[layout.total_mass()];
        };
        made_.worth_caching.push(i);
        if (float* row = has_subwords ? nullptr : made_.list.find_dense(id)) {
            set_masses(row);  // There is nothing else to add, and a dense row has room for them.
            continue;
        }
        if (!has_subwords) sums_.zero(stride);
        double* sum = &sums_[has_subwords ? i * stride : 0];
        made_.list.add_to({&id, 1}, sum);
        set_masses(sum);
        id = made_.list.append(sum);
    }
}

// Sets a row of `sums_` for each word.
void Scorer::RowMaker::sum_subwords(StringSpan spellings) {
    const size_t stride = scorer_.layout_.stride();
    sums_.zero(spellings.size() * stride);
    if (!subwords_) subwords_ = std::make_unique<RowAdder>(scorer_, Subwords);
    for (size_t i = 0; i < spellings.size(); ++i) {
        subword_keys_.clear();
        append_subwords(spellings[i], subword_keys_);
        subwords_->add(subword_keys_, &sums_[i * stride]);
    }
    subwords_->flush();
}

Scorer::Scorer(FeatureConfig config, ScorerOptions options, std::shared_ptr<const WeightSource> source)
    : config_(config),
      options_(options),
      source_(std::move(source)),
      layout_(source_->layout()),
      cache_(layout_, options.cache_bytes) {}

void Scorer::score(StringSpan texts, double* out) {
    const size_t stride = layout_.stride();
    std::fill_n(out, texts.size() * stride, 0.0);
    RowAdder words(*this, Words), pairs(*this, Pairs);
    TokenList tokens;
    KeyBag bag;
    Buffer<u64> pair_keys;
    Buffer<u32> distinct_words;
    for (size_t text = 0; text < texts.size(); ++text) {
        double* sum = out + text * stride;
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
        pairs.add(options_.distinct ? bag.keys() : pair_keys, sum);
    }
    words.flush();
    pairs.flush();
    for (size_t text = 0; text < texts.size(); ++text) {
        double* sum = out + text * stride;
        source_->finish(sum);
        if (!(options_.distinct && options_.normalised)) continue;
        const double scale = 1 / std::sqrt(std::max(distinct_words[text], 1u));
        for (size_t label = 0; label < layout_.classes; ++label) sum[label] *= scale;
    }
}

void Scorer::get_rows(Family family, std::span<const u64> keys, StringSpan spellings, double* out) {
    RowMaker maker(*this, family);
    const NewRows& made = maker.make(keys, spellings);
    for (size_t i = 0; i < keys.size(); ++i)
        source_->expand(made.list, made.ids[i], out + i * layout_.stride());
}

}  // namespace tally
