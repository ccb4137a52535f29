// Building, searching, merging and arithmetic for count tables.
#include "counts/table.hpp"

#include <bit>

namespace tally {

SortedRun::SortedRun(std::span<const u64> keys, std::span<const u8> bytes, std::shared_ptr<void> owner)
    : keys_(keys), bytes_(bytes), offsets_(keys.size()), owner_(std::move(owner)) {
    if (std::ranges::adjacent_find(keys, std::greater_equal()) != keys.end())
        throw CorruptModel("the keys are out of order");
    ByteReader<true> reader{bytes.data(), bytes.data() + bytes.size()};
    for (u64& offset : offsets_) {
        offset = static_cast<u64>(reader.at - bytes.data());
        if (!Record::read(reader)) throw CorruptModel("a feature has no counts");
    }
    if (reader.at != reader.end) throw CorruptModel("there are more records than keys");
    make_directory();
}

void SortedRun::reserve(size_t features, size_t bytes) {
    own_keys_.reserve(features);
    offsets_.reserve(features);
    own_bytes_.reserve(bytes);
}

void SortedRun::append(u64 key, Record record) {
    own_keys_.push(key);
    offsets_.push(own_bytes_.size());
    u8* out = own_bytes_.extend(record.spelling.size() + record.entries.size() + 2 * kMostVarintBytes);
    out = put_varint(record.spelling.size(), out);
    out = std::copy_n(reinterpret_cast<const u8*>(record.spelling.data()), record.spelling.size(), out);
    out = put_varint(record.entries.size(), out);
    out = std::copy_n(record.entries.data(), record.entries.size(), out);
    own_bytes_.resize(static_cast<size_t>(out - own_bytes_.data()));
}

void SortedRun::append(const SortedRun& other, size_t start, size_t stop) {
    if (start == stop) return;
    const u64 first_byte = other.offsets_[start];
    const u64 end_byte = stop < other.size() ? other.offsets_[stop] : other.bytes_.size();
    const u64 shift = own_bytes_.size() - first_byte;
    u64* keys = own_keys_.extend(stop - start);
    u64* offsets = offsets_.extend(stop - start);
    for (size_t i = start; i < stop; ++i) {
        *keys++ = other.keys_[i];
        *offsets++ = other.offsets_[i] + shift;
    }
    own_bytes_.append(other.bytes_.data() + first_byte, end_byte - first_byte);
}

void SortedRun::finish() {
    keys_ = own_keys_;
    bytes_ = own_bytes_;
    make_directory();
}

void SortedRun::make_directory() {
    if (size() > UINT32_MAX) throw std::length_error("a table holds at most 2^32 features");
    shift_ = std::countl_zero(u64{size() / 2 | 1});  // This gives one or two keys for each prefix.
    directory_.zero((size_t{1} << (64 - shift_)) + 1);
    for (u64 key : keys_) ++directory_[(key >> shift_) + 1];
    u32 total = 0;
    for (u32& start : directory_) {
        total += start;
        start = total;
    }
}

void SortedRun::find(std::span<const u64> keys, size_t* indices) const {
    for (u64 key : keys) __builtin_prefetch(&directory_[key >> shift_]);
    for (u64 key : keys) {
        size_t start = directory_[key >> shift_];
        __builtin_prefetch(keys_.data() + start);
        __builtin_prefetch(keys_.data() + std::min(start + 3, size()));
        __builtin_prefetch(offsets_.data() + start);
    }
    for (u64 key : keys) *indices++ = find(key);
}

namespace {

// Merges two runs. Where both have a key, the newer record wins. An empty record marks a removed feature, and
// must be kept for as long as a still older run may hold that feature.
std::shared_ptr<const SortedRun> merge(const SortedRun& older, const SortedRun& newer, bool keep_empty) {
    auto run = std::make_shared<SortedRun>();
    run->reserve(older.size() + newer.size(),
                 older.bytes().size() + newer.bytes().size() + 2 * kMostVarintBytes);
    size_t i = 0;
    for (size_t j = 0; j < newer.size(); ++j) {
        const u64 key = newer.keys()[j];
        const size_t start = i;
        while (i < older.size() && older.keys()[i] < key) ++i;
        run->append(older, start, i);
        i += i < older.size() && older.keys()[i] == key;
        if (keep_empty || newer.record(j)) run->append(newer, j, j + 1);
    }
    run->append(older, i, older.size());
    run->finish();
    return run;
}

void merge_last_two(std::vector<std::shared_ptr<const SortedRun>>& runs) {
    auto newer = std::move(runs.back());
    runs.pop_back();
    runs.back() = merge(*runs.back(), *newer, runs.size() > 1);
}

// Writes the entries of `base` plus `sign` times those of `change`.
//
// A change usually touches few of a feature's classes, so the entries in between are copied as bytes. Only
// the first of each such stretch is encoded again, since the gap between it and the one before may differ.
void add_entries(Record base, Record change, double sign, EntryWriter& writer) {
    constexpr Entry kNone{UINT32_MAX, 0, 0};
    EntryReader<false> reader(base.entries);
    auto read_base = [&] { return reader.has_more() ? reader.read() : kNone; };
    Entry pending = read_base();  // The first entry of `base` that has not been dealt with.
    change.for_each([&](Entry entry) {
        if (pending.label < entry.label) {
            writer.write(pending);
            const u8* from = reader.at;
            reader.skip_to(entry.label);
            writer.out = std::copy(from, reader.at, writer.out);
            writer.next_label = static_cast<u32>(reader.next_label);
            pending = read_base();
        }
        Entry old = kNone;
        if (pending.label == entry.label) {
            old = pending;
            pending = read_base();
        }
        const Entry sum{entry.label, old.rows + sign * entry.rows,
                        old.occurrences + sign * entry.occurrences};
        if (sum.rows > 0 && sum.occurrences >= sum.rows) {
            writer.write(sum);
        } else if (sum.rows != 0 || sum.occurrences != 0) {
            throw NegativeCount("a count would fall below zero");
        }
    });
    if (pending.label == kNone.label) return;
    writer.write(pending);
    writer.out = std::copy(reader.at, reader.end, writer.out);
}

}  // namespace

CountTable::CountTable(SortedRun run, size_t classes)
    : rows_(classes), occurrences_(classes), features_(run.size()) {
    for (size_t i = 0; i < run.size(); ++i) {
        run.record(i).for_each<true>([&](Entry entry) {
            if (entry.label >= classes) throw CorruptModel("a count belongs to no class");
            // The test is written this way round so that NaN fails it.
            if (!(entry.rows >= 0x1p-20 && entry.occurrences >= entry.rows && entry.occurrences < 1e30))
                throw CorruptModel("a count is out of range");
            rows_[entry.label] += entry.rows;
            occurrences_[entry.label] += entry.occurrences;
        });
    }
    runs_.push_back(std::make_shared<SortedRun>(std::move(run)));
}

CountTable::CountTable(SortedRun run, std::vector<double> rows, std::vector<double> occurrences)
    : rows_(std::move(rows)), occurrences_(std::move(occurrences)), features_(run.size()) {
    runs_.push_back(std::make_shared<SortedRun>(std::move(run)));
}

Record CountTable::find(u64 key) const {
    for (auto run = runs_.rbegin(); run != runs_.rend(); ++run) {
        const size_t index = (*run)->find(key);
        if (index != SortedRun::kAbsent) return (*run)->record(index);
    }
    return {};
}

void CountTable::find(std::span<const u64> keys, Buffer<Record>& records) const {
    records.zero(keys.size());
    constexpr size_t kBatch = 64;
    for (size_t start = 0; start < keys.size(); start += kBatch) {
        const size_t count = std::min(kBatch, keys.size() - start);
        for (const auto& run : runs_) {  // A newer run's record replaces an older one's.
            size_t indices[kBatch], found[kBatch], found_count = 0;
            run->find(keys.subspan(start, count), indices);
            for (size_t i = 0; i < count; ++i) {  // Gathering the keys that were found takes no branch.
                found[found_count] = i;
                found_count += indices[i] != SortedRun::kAbsent;
            }
            for (size_t i = 0; i < found_count; ++i) run->prefetch(indices[found[i]]);
            for (size_t i = 0; i < found_count; ++i)
                records[start + found[i]] = run->record(indices[found[i]]);
        }
    }
}

Buffer<u64> CountTable::list_first_keys(size_t most) const {
    std::vector<std::span<const u64>> unread;
    for (const auto& run : runs_) unread.push_back(run->keys());
    Buffer<u64> first;
    while (first.size() < most) {
        std::erase_if(unread, [](auto keys) { return keys.empty(); });
        if (unread.empty()) break;
        const u64 key = std::ranges::min(unread, {}, [](auto keys) { return keys[0]; })[0];
        for (auto& keys : unread) keys = keys.subspan(keys[0] == key);
        if (find(key)) first.push(key);
    }
    return first;
}

CountTable CountTable::plus(const CountTable& other, double sign) const {
    if (other.classes() != classes()) throw std::invalid_argument("the tables have different classes");
    CountTable result = *this;
    const auto changes = other.merge_runs();
    auto patch = std::make_shared<SortedRun>();  // The new record of each feature that `other` has.
    // A few rows have mostly common features, whose new records have an entry for most classes.
    const size_t for_common = std::min<size_t>(changes->size(), 256) * std::min<size_t>(2 * classes(), 256);
    patch->reserve(changes->size(), 2 * changes->bytes().size() + for_common);
    Buffer<Record> found;
    constexpr size_t kBatch = 256;
    for (size_t i = 0; i < changes->size(); ++i) {
        if (i % kBatch == 0) find(changes->keys().subspan(i, std::min(kBatch, changes->size() - i)), found);
        const u64 key = changes->keys()[i];
        const Record base = found[i % kBatch];
        const Record change = changes->record(i);
        if (!base && sign > 0) {
            patch->append(key, change);
            ++result.features_;
            continue;
        }
        auto write_sum = [&](EntryWriter& writer) { add_entries(base, change, sign, writer); };
        const size_t most_entries = base.entries.size() + change.entries.size();  // Each is at least a byte.
        const bool remains = patch->write(key, change.spelling, most_entries, write_sum, true);
        if (!remains) --result.features_;
    }
    patch->finish();

    // Merging only runs of like size keeps the runs few, without copying the whole table for a small change.
    auto& runs = result.runs_;
    if (patch->size()) runs.push_back(std::move(patch));
    while (runs.size() > 1 && 2 * runs.back()->bytes().size() >= runs[runs.size() - 2]->bytes().size())
        merge_last_two(runs);

    for (size_t label = 0; label < classes(); ++label) {
        result.rows_[label] += sign * other.rows_[label];
        result.occurrences_[label] += sign * other.occurrences_[label];
    }
    return result;
}

CountTable CountTable::relabel(std::span<const i64> labels, size_t classes) const {
    auto is_valid = [&](i64 label) { return label >= -1 && label < static_cast<i64>(classes); };
    if (labels.size() != this->classes() || !std::ranges::all_of(labels, is_valid))
        throw std::invalid_argument("each class needs a new index");
    const auto source = merge_runs();
    SortedRun run;
    run.reserve(source->size(), source->bytes().size() + 2 * kMostVarintBytes);
    EntrySums sums(classes);
    for (size_t i = 0; i < source->size(); ++i) {
        const Record record = source->record(i);
        record.for_each([&](Entry entry) {
            const i64 label = labels[entry.label];
            if (label >= 0) sums.add({static_cast<u32>(label), entry.rows, entry.occurrences});
        });
        run.write(source->keys()[i], record.spelling, record.entries.size(),
                  [&](EntryWriter& writer) { sums.flush(writer); });
    }
    run.finish();
    return {std::move(run), classes};
}

std::shared_ptr<const SortedRun> CountTable::merge_runs() const {
    auto runs = runs_;
    while (runs.size() > 1) merge_last_two(runs);
    return runs[0];
}

}  // namespace tally
