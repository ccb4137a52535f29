// Reads and writes the cells of CSV and TSV. A cell may be a whole document, so neither goes byte by byte.
#include "parse/csv.hpp"

#include <array>
#include <stdexcept>

#include "util/simd.hpp"

namespace tally {

namespace {

constexpr size_t kFewColumns = 4;

// Returns the offset of the first of the `marks` at or after `at`, or the size of the text if there is none.
template <class... Marks>
[[gnu::always_inline]] inline size_t find_any(std::string_view text, size_t at, Marks... marks) {
    using Chars = char __attribute__((vector_size(16)));
    for (; at + sizeof(Chars) <= text.size(); at += sizeof(Chars)) {
        const auto chars = load<Chars>(text.data() + at);
        const auto matches = ((chars == marks) | ...);  // A byte that matches is all ones.
        const auto [low, high] = load<std::array<u64, 2>>(&matches);
        if (low | high) return at + (low ? std::countr_zero(low) : 64 + std::countr_zero(high)) / 8;
    }
    while (at < text.size() && ((text[at] != marks) && ...)) ++at;
    return at;
}

void append(std::string_view text, Buffer<u8>& out) {
    out.append(reinterpret_cast<const u8*>(text.data()), text.size());
}

// Appends the contents of the cell that starts at `at`, and returns the offset of its end.
size_t read_cell(std::string_view text, size_t at, char separator, Buffer<u8>& out) {
    if (at == text.size() || text[at] != '"') {
        const size_t end = find_any(text, at, separator, '\r', '\n');
        append(text.substr(at, end - at), out);
        return end;
    }
    while (true) {
        const size_t start = at + 1, quote = text.find('"', start);
        if (quote == text.npos) return text.size();
        at = quote + 1;
        const bool is_doubled = at < text.size() && text[at] == '"';
        append(text.substr(start, quote - start + is_doubled), out);
        if (!is_doubled) return at;
    }
}

void write_cell(std::string_view cell, char separator, Buffer<u8>& out) {
    const size_t first_mark = find_any(cell, 0, separator, '"', '\r', '\n');
    if (first_mark == cell.size()) return append(cell, out);
    out.push('"');
    size_t start = 0;
    for (size_t quote = cell.find('"', first_mark); quote != cell.npos; quote = cell.find('"', quote + 1)) {
        append(cell.substr(start, quote + 1 - start), out);
        start = quote;  // The next piece starts with the same quote, which doubles it.
    }
    append(cell.substr(start), out);
    out.push('"');
}

bool is_line_break(char character) {
    return character == '\r' || character == '\n';
}

}  // namespace

std::optional<std::vector<CsvColumn>> split_csv(std::string_view text, char separator, size_t width) {
    if (!width || text.size() > INT32_MAX) return std::nullopt;
    std::vector<CsvColumn> columns(width);
    for (CsvColumn& column : columns) {
        column.offsets.push(0);
        // One column often holds nearly all the text. Room that is never written to takes little memory.
        column.bytes.reserve(width <= kFewColumns ? text.size() : text.size() / width);
    }
    for (size_t at = 0; at < text.size();) {
        if (is_line_break(text[at])) {
            ++at;
            continue;
        }
        for (CsvColumn& column : columns) {
            at = read_cell(text, at, separator, column.bytes);
            column.offsets.push(static_cast<std::int32_t>(column.bytes.size()));
            if (at == text.size()) return std::nullopt;
            const char end = text[at++];
            if (&column == &columns.back() ? !is_line_break(end) : end != separator) return std::nullopt;
        }
    }
    return columns;
}

Buffer<u8> join_csv(std::span<const std::span<const std::string_view>> columns, char separator) {
    const size_t rows = columns.empty() ? 0 : columns[0].size();
    size_t bytes = 0;
    for (auto cells : columns) {
        if (cells.size() != rows) throw std::invalid_argument("the columns are not equally long");
        for (std::string_view cell : cells) bytes += cell.size() + 3;  // Two quotes and a separator.
    }
    Buffer<u8> text;
    text.reserve(bytes + bytes / 16);  // This leaves room for some doubled quotes.
    for (size_t row = 0; row < rows; ++row) {
        for (auto cells : columns) {
            write_cell(cells[row], separator, text);
            text.push(static_cast<u8>(separator));
        }
        text[text.size() - 1] = '\n';
    }
    return text;
}

}  // namespace tally
