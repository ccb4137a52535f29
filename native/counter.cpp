#include "counter.hpp"

#include <numeric>

#include "sort.hpp"

namespace tally {

namespace {

// Counts one family, a class at a time, so that the hash table holds only that class's features and
// stays in the processor's cache.
class Counter {
  public:
    explicit Counter(size_t bytes) { resize(std::bit_ceil(std::clamp<size_t>(bytes / 2, 16, 1 << 14))); }

    // Counts the features of one row. `spell(i)` is asked for only when `keys[i]` is new to the class.
    template <class Spell>
    void add(std::span<const u64> keys, double weight, Spell spell) {
        constexpr size_t kAhead = 12, kStretch = 1024;
        const u32 row = ++row_;
        const double gains[] = {weight, 0};  // A branch here would be wrong a third of the time.
        for (size_t start = 0; start < keys.size(); start += kStretch) {
            size_t stop = std::min(keys.size(), start + kStretch);
            while (2 * (used_.size() + stop - start) > slots_.size()) resize(2 * slots_.size());
            Entry* slots = slots_.data();
            const size_t mask = slots_.size() - 1;
            for (size_t i = start; i < std::min(stop, start + kAhead); ++i) __builtin_prefetch(slots + (keys[i] & mask));
            for (size_t i = start; i < stop; ++i) {
                __builtin_prefetch(slots + (keys[std::min(i + kAhead, stop - 1)] & mask));
                const u64 key = keys[i];
                Entry* entry = slots + (key & mask);
                if (entry->key != key || !entry->tag) [[unlikely]] {
                    while (entry->tag && entry->key != key) entry = slots + ((entry - slots + 1) & mask);
                    if (!entry->tag) open(entry, key, spell(i));
                }
                entry->occurrences += weight;
                entry->rows += gains[entry->tag == row];
                entry->tag = row;
            }
        }
    }

    void end_class(u32 label) {
        Entry* out = cells_.extend(used_.size());
        for (size_t i = 0; i < used_.size(); ++i, ++out) {
            __builtin_prefetch(&slots_[used_[std::min(i + 16, used_.size() - 1)]]);
            *out = std::exchange(slots_[used_[i]], Entry{});
            out->tag = label;
        }
        used_.clear();
    }

    Table table(size_t classes) {
        slots_ = {};
        Run run;
        run.reserve(cells_.size(), spellings_.size() + 4 * cells_.size());
        CellWriter writer;
        in_key_order<Entry>(cells_, 0, [&](std::span<const Entry> cells) {
            for (const Entry& cell : cells) __builtin_prefetch(&spellings_[cell.spelling]);
            for (auto cell = cells.begin(); cell != cells.end();) {
                const Entry& first = *cell;
                writer.clear();
                for (; cell != cells.end() && cell->key == first.key; ++cell)
                    writer.add({cell->tag, cell->rows, cell->occurrences});
                ByteReader<false> reader{&spellings_[first.spelling], nullptr};
                auto spelling = reader.sized();
                run.append(first.key, {{reinterpret_cast<const char*>(spelling.data()), spelling.size()}, writer.bytes()});
            }
        });
        run.finish();
        return {std::move(run), classes};
    }

  private:
    struct Entry {
        u64 key;
        double rows, occurrences;
        u32 tag;  // In a slot: the last row that held the key, or 0 if it is free. In a cell: the class.
        u32 spelling;
    };

    void open(Entry* entry, u64 key, std::string_view spelling) {
        if (spellings_.size() > UINT32_MAX) throw std::length_error("a batch has too many features");
        entry->key = key;
        entry->spelling = static_cast<u32>(spellings_.size());
        used_.push(static_cast<u32>(entry - slots_.data()));
        u8* out = put_varint(spelling.size(), spellings_.extend(spelling.size() + 10 + kHashPadding));
        std::memcpy(out, spelling.data(), spelling.size());
        spellings_.resize(static_cast<size_t>(out - spellings_.data()) + spelling.size());
    }

    void resize(size_t size) {
        Buffer<Entry> old = std::move(slots_);
        slots_.zero(size);
        for (u32& slot : used_) {
            const Entry& entry = old[slot];
            for (slot = static_cast<u32>(entry.key & (size - 1)); slots_[slot].tag;) slot = (slot + 1) & (size - 1);
            slots_[slot] = entry;
        }
    }

    Buffer<Entry> slots_, cells_;
    Buffer<u32> used_;
    Buffer<u8> spellings_;
    u32 row_ = 0;
};

// The indices of the memberships, by class, and where each class ends.
std::pair<Buffer<u32>, Buffer<size_t>> by_class(const Memberships& members) {
    Buffer<size_t> ends;
    ends.zero(members.classes);
    for (i64 label : members.labels) ++ends[label];
    std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), size_t{0});
    Buffer<u32> order(members.rows.size());
    for (u32 i = 0; i < order.size(); ++i) order[ends[members.labels[i]]++] = i;
    return {std::move(order), std::move(ends)};
}

}  // namespace

void Memberships::check(size_t size) const {
    bool sound = rows.size() == labels.size() && weights.size() == size && rows.size() <= INT32_MAX &&
                 std::ranges::all_of(rows, [&](u64 row) { return row < size; }) &&
                 std::ranges::all_of(labels, [&](u64 label) { return label < classes; }) &&
                 std::ranges::all_of(weights, [](double w) { return w == 0 || (w >= 0x1p-20 && w < 1e30); });
    if (!sound) throw std::invalid_argument("rows, labels and weights do not match");
}

std::vector<Table> count(Texts texts, const Memberships& members, const Reading& reading) {
    members.check(texts.size());
    auto [order, ends] = by_class(members);
    size_t bytes = 0;
    for (std::string_view text : texts) bytes += reading.whole ? 1 : text.size();
    Counter words(bytes), pairs(reading.pairs ? bytes : 0);
    Tokens tokens;
    Buffer<u64> pair_keys;
    size_t next = 0;
    for (u32 label = 0; label < members.classes; ++label) {
        for (; next < ends[label]; ++next) {
            if (next + 2 < order.size()) __builtin_prefetch(texts[members.rows[order[next + 2]]].data());
            i64 row = members.rows[order[next]];
            double weight = members.weights[row];
            if (weight == 0) continue;
            reading.read(texts[row], tokens);
            words.add(tokens.keys(), weight, [&](size_t i) { return tokens.spelling(i); });
            if (!reading.pairs) continue;
            make_pairs(tokens.keys(), reading.buckets, pair_keys);
            pairs.add(pair_keys, weight, [&](size_t i) {
                const u64* left = i ? &tokens.keys()[i - 1] : &kEdge;
                return std::string_view(reinterpret_cast<const char*>(left), reading.buckets ? 0 : sizeof(u64));
            });
        }
        words.end_class(label);
        pairs.end_class(label);
    }
    std::vector<Table> tables{words.table(members.classes)};
    if (reading.pairs) tables.push_back(pairs.table(members.classes));
    return tables;
}

Table count_subwords(const Table& words) {
    struct Holder {
        u64 key;
        const u8* cells;  // Those of a word that holds the piece, from their size on.
    };
    auto source = words.whole();
    // A large vocabulary is taken in several sweeps, each for the keys with one prefix, to bound memory.
    const int prefix_bits = std::bit_width(source->size() >> 18);
    Run run;
    Buffer<u64> pieces;
    Buffer<Holder> holders;
    CellSum sum(words.classes());
    CellWriter writer;
    auto record = [](const Holder& holder) { return Record{{}, ByteReader<false>{holder.cells, nullptr}.sized()}; };
    for (u64 prefix = 0; prefix < u64{1} << prefix_bits; ++prefix) {
        holders.clear();
        for (size_t i = 0; i < source->size(); ++i) {
            std::string_view word = source->record(i).spelling;
            pieces.clear();
            append_subwords(word, pieces);
            for (u64 key : pieces)
                if (key >> 1 >> (63 - prefix_bits) == prefix)
                    holders.push({key, reinterpret_cast<const u8*>(word.data() + word.size())});
        }
        in_key_order<Holder>(holders, prefix_bits, [&](std::span<const Holder> sorted) {
            for (size_t i = 0, end; i < sorted.size(); i = end) {
                for (end = i; end < sorted.size() && sorted[end].key == sorted[i].key; ++end)
                    __builtin_prefetch(sorted[std::min(end + 16, sorted.size() - 1)].cells);
                if (end == i + 1) {
                    run.append(sorted[i].key, record(sorted[i]));
                    continue;
                }
                for (size_t j = i; j < end; ++j) record(sorted[j]).each([&](Cell cell) { sum.add(cell); });
                writer.clear();
                sum.drain([&](Cell cell) { writer.add(cell); });
                run.append(sorted[i].key, {{}, writer.bytes()});
            }
        });
    }
    run.finish();
    return {std::move(run), words.classes()};
}

}  // namespace tally
