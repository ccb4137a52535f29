// LeftOutFamily, which gives the terms of one family's features, each without the text that it is in.
#pragma once

#include "scoring/decoded_features.hpp"
#include "util/sort.hpp"

namespace tally {

// One feature of one text.
struct FeatureUse {
    u32 row;
    u32 position;  // Among the text's features of this family.
    float share;   // What multiplies the feature's terms in the text's sum.
    float mass;    // Its token mass, if it is a word.
    // What the text adds to the feature's two counts, for each unit of the text's weight.
    double presence, occurrences;
};

// A feature's terms without one text. It is valid only during the call that receives it.
struct LeftOutFeature : FeatureGates {
    std::span<const u32> codes;
    const DecodedEntry* entries;  // By code.
    // If this is not null, it also holds the entries' terms, by term and class. A class with no entry has
    // zeros.
    const float* planes;
    u32 next_row;  // That of a use that is soon to be visited, so that its sums can be fetched ahead.

    // Calls `visit(label, terms)` for each entry.
    template <class Visit>
    [[gnu::always_inline]] void for_each(Visit visit) const {
        // A load may wait for the address of every earlier store. So several labels are read before any is
        // used.
        constexpr size_t kGroup = 4;
        const DecodedEntry* by_code = entries;
        const u32 *code = codes.data(), *end = code + codes.size();
        for (; end - code >= std::ptrdiff_t{kGroup}; code += kGroup) {
            const DecodedEntry* group[kGroup];
            u32 labels[kGroup];
            for (size_t i = 0; i < kGroup; ++i) {
                group[i] = by_code + code[i];
                labels[i] = group[i]->label;
            }
            for (size_t i = 0; i < kGroup; ++i) visit(labels[i], group[i]->terms);
        }
        for (; code < end; ++code) visit(by_code[*code].label, by_code[*code].terms);
    }
};

// A narrow feature is visited at once, from the cache. A wide one has thousands of entries, and is in a great
// many texts. Its uses wait until `visit_wide`, which decodes it once for all of them.
//
// Both call `visit(use, feature)` for each use whose feature some other row holds too.
class LeftOutFamily {
  public:
    LeftOutFamily(const CountTable& table, bool multilabel, size_t rows, size_t text_bytes)
        : sizes_(table, multilabel), decoded_(table, sizes_, text_bytes) {
        rows_.zero(rows);
    }
    LeftOutFamily(const LeftOutFamily&) = delete;  // The cache refers to `sizes_`.

    const ClassSizes& sizes() const { return sizes_; }
    // The entries read for a row so far. Finding a feature costs about as much as eight entries.
    u64 work(size_t row) const { return rows_[row].work; }
    size_t count_waiting() const { return waiting_.size(); }

    // Takes a row's features. `labels` are the classes in which `removed[label]` is not zero.
    template <class Visit>
    void visit_narrow(size_t row, std::span<const u64> keys, std::span<FeatureUse> uses,
                      std::span<const u32> labels, const double* removed, Visit visit) {
        add_row(row, uses, labels, removed);
        decoded_.find(keys, found_, new_wide_);
        for (const u32 position : new_wide_) waiting_.push({keys[position], uses[position]});
        auto get_use = [&](size_t i) { return std::pair(&uses[i], found_[i]); };
        run_vectorised([&] { visit_uses(uses.size(), get_use, nullptr, visit); });
    }

    template <class Visit>
    void visit_wide(Visit visit) {
        // In the order of the keys, a row's sums do not depend on which other rows there are.
        sort_by_key<WaitingUse>(waiting_, 0, sorted_, sort_ends_);
        for (WaitingUse *first = sorted_.begin(), *last; first != sorted_.end(); first = last) {
            last =
                std::find_if(first, sorted_.end(), [&](const WaitingUse& w) { return w.key != first->key; });
            const auto n_uses = static_cast<size_t>(last - first);
            DecodedFeature& feature = decoded_.decode_wide(first->key);
            const bool is_dense =
                n_uses >= kUsesForPlanes && feature.size * kClassesPerEntry >= sizes_.classes;
            float* planes = is_dense ? make_planes(feature) : nullptr;
            auto get_use = [&](size_t i) { return std::pair(&first[i].use, &feature); };
            run_vectorised([&] { visit_uses(n_uses, get_use, planes, visit); });
        }
        waiting_.clear();
    }

  private:
    // Planes repay their making if a feature has so many uses, and an entry for one in so many classes.
    static constexpr size_t kUsesForPlanes = 3, kClassesPerEntry = 8;
    // A sum that falls below this share of itself has lost digits.
    static constexpr double kLeastLeft = 1e-6;
    static constexpr size_t kAhead = 6;  // A use is prefetched this many uses ahead.

    // A class that a row leaves, with the row's weight in it, and its q / n without the row.
    struct Removal {
        u32 label;
        double weight, scale;
    };
    struct Row {
        size_t removals_start, removals_end;
        double weight;
        u64 work;
    };
    struct WaitingUse {
        u64 key;
        FeatureUse use;
    };
    // A use in the present batch. The changes to its feature's entries end at `changes_end`.
    struct Pending {
        const FeatureUse* use;
        DecodedFeature* feature;
        size_t changes_end;
    };

    void add_row(size_t row, std::span<const FeatureUse> uses, std::span<const u32> labels,
                 const double* removed) {
        double presence = 0, total = 0;
        for (const FeatureUse& use : uses) presence += use.presence;
        for (const u32 label : labels) {
            removals_.push({label, removed[label], sizes_.compute_scale(label, removed[label] * presence)});
            total += removed[label];
        }
        if (sizes_.is_multilabel()) total = removed[sizes_.classes];
        rows_[row] = {removals_.size() - labels.size(), removals_.size(), total, 0};
        const size_t most_changes = GateBatch::kSize + labels.size();
        if (changed_.size() >= most_changes) return;
        changed_.resize(most_changes);
        changed_codes_.resize(most_changes);
        changed_counts_.resize(2 * most_changes);
        changed_logs_.resize(2 * most_changes);
    }

    float* make_planes(DecodedFeature& feature) {
        planes_.zero(4 * sizes_.classes);
        for (size_t i = 0; i < feature.size; ++i) copy_to_planes(feature.codes()[i], planes_.data());
        return planes_.data();
    }

    [[gnu::always_inline]] void copy_to_planes(u32 code, float* planes) const {
        const DecodedEntry& entry = decoded_.entries[code];
        for (size_t term = 0; term < 4; ++term)
            planes[term * sizes_.classes + entry.label] = entry.terms[term];
    }

    // `get_use(i)` returns a use and its feature, which may be null.
    template <class GetUse, class Visit>
    [[gnu::always_inline]] void visit_uses(size_t n_uses, GetUse get_use, float* planes, Visit& visit) {
        Buffer<DecodedEntry>& entries = decoded_.entries;
        const size_t spare = entries.size();  // The changed entries of a batch get the codes from here on.
        entries.extend(changed_.size());
        for (size_t next = 0; next < n_uses;) {
            size_t size = 0, changes = 0;
            for (; next < n_uses && size < GateBatch::kSize && changes < GateBatch::kSize; ++next) {
                const auto [use, feature] = get_use(next);
                if (next + kAhead < n_uses) __builtin_prefetch(&rows_[get_use(next + kAhead).first->row]);
                if (!feature) continue;
                Row& row = rows_[use->row];
                FeatureSums sums = feature->sums;
                sums.rows -= row.weight * use->presence;
                sums.occurrences -= row.weight * use->occurrences;
                if (!(sums.rows > 0)) continue;
                changes = take_out(*feature, *use, sums, &entries[spare], changes);
                gates_.set(size, sums, sizes_.is_multilabel());
                pending_[size++] = {use, feature, changes};
                row.work += feature->size + 8;
            }
            take_logs(changed_counts_.data(), changed_logs_.data(), changes);
            for (size_t i = 0; i < changes; ++i) {
                const float *logs = &changed_logs_[2 * i], *counts = &changed_counts_[2 * i];
                entries[spare + i].terms = Float4{logs[0], logs[1], counts[0], counts[1]};
                changed_codes_[i] = static_cast<u32>(spare + i);
            }
            gates_.finish(size);
            for (size_t i = 0, first = 0; i < size; first = pending_[i++].changes_end) {
                const auto [use, feature, end] = pending_[i];
                if (i + 2 < size) {
                    __builtin_prefetch(pending_[i + 2].feature->codes() + 16);
                    __builtin_prefetch(pending_[i + 2].feature->codes() + 32);
                }
                const u32 next_row = pending_[std::min(i + 1, size - 1)].use->row;
                swap_changes(*feature, planes, first, end);
                visit(
                    *use,
                    LeftOutFeature{
                        gates_.get(i), {feature->codes(), feature->size}, entries.data(), planes, next_row});
                swap_changes(*feature, planes, first, end);
            }
        }
        entries.resize(spare);
    }

    // Lists the entries that change without the text, from `first` on, and returns their end. Corrects
    // `sums`.
    [[gnu::always_inline]] size_t take_out(DecodedFeature& feature, const FeatureUse& use, FeatureSums& sums,
                                           DecodedEntry* changed_entries, size_t first) {
        size_t end = first;
        for (size_t i = rows_[use.row].removals_start; i < rows_[use.row].removals_end; ++i) {
            const Removal& removal = removals_[i];
            decoded_.seek(feature, removal.label);
            if (feature.found == feature.size) continue;
            const DecodedEntry& full = decoded_.entries[feature.found_code];
            const double remaining = std::max(full.rows - removal.weight * use.presence, 0.0);
            float* counts = &changed_counts_[2 * end];
            sizes_.scale_rows(removal.label, remaining, removal.scale, counts);
            sums.add(full.terms[2], full.terms[3], -1);
            sums.add(counts[0], counts[1]);
            changed_entries[end].label = removal.label;
            changed_[end++] = feature.found;
        }
        if (sums.q_squares < kLeastLeft * feature.sums.q_squares) [[unlikely]] {
            sums.q = sums.n = sums.q_squares = 0;
            for (size_t at = 0, change = first; at < feature.size; ++at) {
                const Float4 full = decoded_.entries[feature.codes()[at]].terms;
                if (change < end && changed_[change] == at) {
                    sums.add(changed_counts_[2 * change], changed_counts_[2 * change + 1]);
                    ++change;
                } else {
                    sums.add(full[2], full[3]);
                }
            }
        }
        return end;
    }

    // Puts some changed entries in place of the full ones. A second call puts the full ones back.
    [[gnu::always_inline]] void swap_changes(DecodedFeature& feature, float* planes, size_t first,
                                             size_t end) {
        for (size_t i = first; i < end; ++i) {
            u32& code = feature.codes()[changed_[i]];
            std::swap(code, changed_codes_[i]);
            if (planes) copy_to_planes(code, planes);
        }
    }

    ClassSizes sizes_;
    DecodedFeatures decoded_;

    Buffer<Row> rows_;
    Buffer<Removal> removals_;

    Buffer<DecodedFeature*> found_;
    Buffer<u32> new_wide_;
    Buffer<WaitingUse> waiting_, sorted_;
    Buffer<size_t> sort_ends_;
    Buffer<float> planes_;

    // The present batch, with the positions of the entries that change, and what they change to.
    Pending pending_[GateBatch::kSize];
    GateBatch gates_;
    Buffer<u32> changed_, changed_codes_;
    Buffer<float> changed_counts_, changed_logs_;
};

}  // namespace tally
