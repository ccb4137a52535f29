// Any bytes as a table's cell: a number is what strtod reads, and a category is settled in one step.
#include "parse/values.hpp"

#include "check.hpp"

using namespace tally;

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    const std::string_view cell(reinterpret_cast<const char*>(data), size);
    CHECK(category(category(cell)) == category(cell));

    auto [value, written] = number(cell);
    CHECK(std::isnan(value) == (written == Written::Empty || written == Written::Otherwise));
    if (std::isnan(value)) return 0;
    std::string plain(trimmed(cell));
    std::ranges::replace(plain, ',', '.');
    char* end;
    CHECK(value == std::strtod(plain.c_str(), &end) && end == plain.c_str() + plain.size());
    CHECK(number(category(cell)).first == value);
    return 0;
}
