#include "counts/table.hpp"

#include <bit>

namespace tally {

Run::Run(std::span<const u64> keys, std::span<const u8> bytes, std::shared_ptr<void> owner)
    : keys_(keys), bytes_(bytes), offsets_(keys.size()), owner_(std::move(owner)) {
    if (std::ranges::adjacent_find(keys, std::greater_equal()) != keys.end()) throw Damaged("the keys are out of order");
    ByteReader<true> reader{bytes.data(), bytes.data() + bytes.size()};
    for (u64& offset : offsets_) {
        offset = static_cast<u64>(reader.at - bytes.data());
        if (!Record::read(reader)) throw Damaged("a feature has no counts");
    }
    if (reader.at != reader.end) throw Damaged("there are more records than keys");
    make_directory();
}

void Run::reserve(size_t features, size_t bytes) {
    own_keys_.reserve(features);
    offsets_.reserve(features);
    own_bytes_.reserve(bytes);
}

void Run::append(u64 key, Record record) {
    own_keys_.push(key);
    offsets_.push(own_bytes_.size());
    u8* out = own_bytes_.extend(record.spelling.size() + record.cells.size() + 20);
    out = std::copy_n(reinterpret_cast<const u8*>(record.spelling.data()), record.spelling.size(),
                      put_varint(record.spelling.size(), out));
    out = std::copy_n(record.cells.data(), record.cells.size(), put_varint(record.cells.size(), out));
    own_bytes_.resize(static_cast<size_t>(out - own_bytes_.data()));
}

void Run::finish() {
    keys_ = own_keys_;
    bytes_ = own_bytes_;
    make_directory();
}

void Run::make_directory() {
    if (size() > UINT32_MAX) throw std::length_error("a table holds at most 2^32 features");
    shift_ = std::countl_zero(u64{size() / 2 | 1});
    directory_.zero((size_t{1} << (64 - shift_)) + 1);
    for (u64 key : keys_) ++directory_[(key >> shift_) + 1];
    u32 total = 0;
    for (u32& start : directory_) start = total += start;
}

void Run::indices(std::span<const u64> keys, size_t* out) const {
    for (u64 key : keys) __builtin_prefetch(&directory_[key >> shift_]);
    for (u64 key : keys) {
        size_t start = directory_[key >> shift_];
        __builtin_prefetch(keys_.data() + start);
        __builtin_prefetch(offsets_.data() + start);
    }
    for (u64 key : keys) *out++ = index(key);
}

namespace {

// `older` with the records of `newer` in place of its own.
std::shared_ptr<const Run> overlaid(const Run& older, const Run& newer, bool keep_gaps) {
    auto run = std::make_shared<Run>();
    run->reserve(older.size() + newer.size(), older.bytes().size() + newer.bytes().size() + 20);
    size_t i = 0;
    for (size_t j = 0; j < newer.size(); ++j) {
        u64 key = newer.keys()[j];
        for (; i < older.size() && older.keys()[i] < key; ++i) run->append(older.keys()[i], older.record(i));
        i += i < older.size() && older.keys()[i] == key;
        if (Record record = newer.record(j); record || keep_gaps) run->append(key, record);
    }
    for (; i < older.size(); ++i) run->append(older.keys()[i], older.record(i));
    run->finish();
    return run;
}

// Writes the cells of `base` plus `sign` times those of `change`.
void add_cells(Record base, Record change, double sign, CellWriter& put) {
    constexpr Cell kNone{UINT32_MAX, 0, 0};
    CellReader<false> reader(base.cells);
    auto read = [&] { return reader.more() ? reader.next() : kNone; };
    Cell waiting = read();
    change.each([&](Cell cell) {
        if (waiting.label < cell.label) {  // Only the first of the cells that stay the same may need new bytes.
            put(waiting);
            const u8 *from = reader.at, *to = from;
            for (; (waiting = read()).label < cell.label; to = reader.at) put.after = waiting.label + 1;
            put.out = std::copy(from, to, put.out);
        }
        const Cell old = waiting.label == cell.label ? std::exchange(waiting, read()) : kNone;
        const Cell sum{cell.label, old.rows + sign * cell.rows, old.occurrences + sign * cell.occurrences};
        if (sum.rows > 0 && sum.occurrences >= sum.rows) put(sum);
        else if (sum.rows != 0 || sum.occurrences != 0) throw Overdrawn("a count would fall below zero");
    });
    if (waiting.label == kNone.label) return;
    put(waiting);
    put.out = std::copy(reader.at, reader.end, put.out);
}

void fold_last(std::vector<std::shared_ptr<const Run>>& runs) {
    auto newer = std::move(runs.back());
    runs.pop_back();
    runs.back() = overlaid(*runs.back(), *newer, runs.size() > 1);
}

}  // namespace

Table::Table(Run run, size_t classes) : rows_(classes), occurrences_(classes), features_(run.size()) {
    for (size_t i = 0; i < run.size(); ++i)
        run.record(i).each<true>([&](Cell cell) {
            if (cell.label >= classes) throw Damaged("a count belongs to no class");
            if (!(cell.rows >= 0x1p-20 && cell.occurrences >= cell.rows && cell.occurrences < 1e30))
                throw Damaged("a count is out of range");
            rows_[cell.label] += cell.rows;
            occurrences_[cell.label] += cell.occurrences;
        });
    runs_.push_back(std::make_shared<Run>(std::move(run)));
}

Table::Table(Run run, std::vector<double> rows, std::vector<double> occurrences)
    : rows_(std::move(rows)), occurrences_(std::move(occurrences)), features_(run.size()) {
    runs_.push_back(std::make_shared<Run>(std::move(run)));
}

Record Table::find(u64 key) const {
    for (size_t i = runs_.size(); i--;)
        if (size_t index = runs_[i]->index(key); index != Run::kAbsent) return runs_[i]->record(index);
    return {};
}

void Table::find(std::span<const u64> keys, Buffer<Record>& records) const {
    records.resize(keys.size());
    constexpr size_t kAhead = 64;
    size_t indices[kAhead];
    for (size_t start = 0; start < keys.size(); start += kAhead) {
        const size_t count = std::min(kAhead, keys.size() - start);
        const Run* holders[kAhead] = {};
        size_t places[kAhead];
        for (const auto& run : runs_) {
            run->indices(keys.subspan(start, count), indices);
            for (size_t i = 0; i < count; ++i)
                if (indices[i] != Run::kAbsent) (holders[i] = run.get())->prefetch(places[i] = indices[i]);
        }
        for (size_t i = 0; i < count; ++i) records[start + i] = holders[i] ? holders[i]->record(places[i]) : Record{};
    }
}

Table Table::plus(const Table& other, double sign) const {
    if (other.classes() != classes()) throw std::invalid_argument("the tables have different classes");
    Table result = *this;
    auto change = other.whole();
    auto patch = std::make_shared<Run>();
    patch->reserve(change->size(), 2 * change->bytes().size());
    Buffer<Record> found;
    constexpr size_t kStretch = 256;
    for (size_t i = 0; i < change->size(); ++i) {
        if (i % kStretch == 0) find(change->keys().subspan(i, std::min(kStretch, change->size() - i)), found);
        const u64 key = change->keys()[i];
        const Record before = found[i % kStretch], after = change->record(i);
        if (!before && sign > 0) {
            patch->append(key, after);
            ++result.features_;
            continue;
        }
        auto sum = [&](CellWriter& put) { add_cells(before, after, sign, put); };
        result.features_ -= !patch->write(key, after.spelling, before.cells.size() + after.cells.size(), sum, true);
    }
    patch->finish();
    auto& runs = result.runs_;
    if (patch->size()) runs.push_back(std::move(patch));
    auto bytes = [&](size_t back) { return runs[runs.size() - back]->bytes().size(); };
    while (runs.size() > 1 && 2 * bytes(1) >= bytes(2)) fold_last(runs);
    for (size_t label = 0; label < classes(); ++label) {
        result.rows_[label] += sign * other.rows_[label];
        result.occurrences_[label] += sign * other.occurrences_[label];
    }
    return result;
}

Table Table::relabelled(std::span<const i64> labels, size_t classes) const {
    auto fits = [&](i64 label) { return label >= -1 && label < static_cast<i64>(classes); };
    if (labels.size() != this->classes() || !std::ranges::all_of(labels, fits))
        throw std::invalid_argument("each class needs a new index");
    auto source = whole();
    Run run;
    run.reserve(source->size(), source->bytes().size() + 20);
    CellSum sum(classes);
    for (size_t i = 0; i < source->size(); ++i) {
        Record record = source->record(i);
        record.each([&](Cell cell) {
            if (labels[cell.label] >= 0) sum.add({static_cast<u32>(labels[cell.label]), cell.rows, cell.occurrences});
        });
        run.write(source->keys()[i], record.spelling, record.cells.size(), [&](CellWriter& put) { sum.drain(put); });
    }
    run.finish();
    return {std::move(run), classes};
}

std::shared_ptr<const Run> Table::whole() const {
    auto runs = runs_;
    while (runs.size() > 1) fold_last(runs);
    return runs[0];
}

}  // namespace tally
