// How far delimited text is regularly quoted.
#pragma once

#include <string_view>

namespace tally {

// The end of the whole records, from `start` on, in which each quote opens a cell, closes it, is doubled
// inside it, or stands in the midst of an unquoted one. With tabs, a cell that holds both a tab and a line
// break is irregular, since it may be rows with stray quotes.
inline std::size_t regular_records(std::string_view text, std::size_t start, char separator) {
    constexpr std::size_t kNone = std::string_view::npos;
    auto is_edge = [&](char c) { return c == separator || c == '\r' || c == '\n'; };
    auto starts_cell = [&](std::size_t at) { return at == 0 || is_edge(text[at - 1]); };
    std::size_t end = start;
    for (std::size_t at = start;;) {
        const std::size_t quote = text.find('"', at);
        if (std::size_t last = text.substr(at, quote - at).find_last_of("\r\n"); last != kNone) end = at + last + 1;
        if (quote == kNone) return end;
        at = quote + 1;
        if (!starts_cell(quote)) {
            if (separator != '\t' && text[quote - 1] == ' ' && starts_cell(quote - 1)) return end;
            continue;
        }
        while ((at = text.find('"', at)) != kNone && at + 1 < text.size() && text[at + 1] == '"') at += 2;
        if (at == kNone || ++at == text.size() || !is_edge(text[at])) return end;
        const std::string_view cell = text.substr(quote, at - quote);
        if (separator == '\t' && cell.find('\t') != kNone && cell.find_first_of("\r\n") != kNone) return end;
    }
}

}  // namespace tally
