// Finds how much of some delimited text is correctly quoted.
//
// CSV parsers accept any quoting: a quote that is never closed takes the rows after it into one cell, with no
// error. So only the records that pass this check are handed to the parser as they are.
#pragma once

#include <string_view>

#include "util/buffer.hpp"

namespace tally {

// Returns the end of the whole, correctly quoted records that begin at `start`. In such a record, each quote
// opens a cell, closes it, is doubled inside it, or stands in the middle of an unquoted cell.
inline size_t valid_csv_prefix(std::string_view text, size_t start, char separator) {
    constexpr size_t kNone = std::string_view::npos;
    auto is_boundary = [&](char c) { return c == separator || c == '\r' || c == '\n'; };
    auto starts_cell = [&](size_t at) { return at == 0 || is_boundary(text[at - 1]); };
    size_t end = start;  // The end of the last record that is known to be good.
    size_t at = start;   // This is never inside a quoted cell at the top of the loop.
    while (true) {
        const size_t quote = text.find('"', at);
        const size_t line_break = text.substr(at, quote - at).find_last_of("\r\n");
        if (line_break != kNone) end = at + line_break + 1;
        if (quote == kNone) return end;
        at = quote + 1;
        if (!starts_cell(quote)) {
            // In `a, "b, c"` the quote is meant to open a cell, but a parser would take it as text.
            if (separator != '\t' && text[quote - 1] == ' ' && starts_cell(quote - 1)) return end;
            continue;
        }
        // Find the closing quote, passing over doubled ones. The cell must end straight after it.
        at = text.find('"', at);
        while (at != kNone && at + 1 < text.size() && text[at + 1] == '"') at = text.find('"', at + 2);
        if (at == kNone) return end;
        ++at;
        if (at == text.size() || !is_boundary(text[at])) return end;
        // Tab-separated files are often unquoted, so a "cell" with a tab and a line break in it may really be
        // several rows with stray quotes.
        const std::string_view cell = text.substr(quote, at - quote);
        if (separator == '\t' && cell.find('\t') != kNone && cell.find_first_of("\r\n") != kNone) return end;
    }
}

}  // namespace tally
