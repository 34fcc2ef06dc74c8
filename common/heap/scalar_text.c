#include "heap/scalar_text.h"

#include "analysis/enum_name.h"
#include "analysis/value_text.h"
#include "base/cleanup.h"

#include <inttypes.h>

#define TICKS_PER_SECOND INT64_C(10000000)
#define TICKS_PER_MINUTE (60 * TICKS_PER_SECOND)
#define TICKS_PER_DAY (24 * (60 * TICKS_PER_MINUTE))
#define TICKS_TO_YEAR_10000 (3652059 * TICKS_PER_DAY)

enum { DATE_KIND_SHIFT = 62, DATE_KIND_UTC = 1, MAX_OFFSET_MINUTES = 14 * 60, DAYS_PER_400_YEARS = 146097 };
enum {
    DECIMAL_SCALE_SHIFT = 16,
    DECIMAL_MAX_SCALE = 28,
    DECIMAL_UNUSED_FLAGS = 0x7f00ffff,
    DECIMAL_DIGITS = 29
};

static void append_clock(uint64_t ticks, struct text *text)
{
    uint64_t seconds = ticks % TICKS_PER_DAY / TICKS_PER_SECOND;
    text_printf(text, "%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / 3600, seconds / 60 % 60,
                seconds % 60);
}

static unsigned days_in_month(unsigned year, unsigned month)
{
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 || year % 400 == 0));
}

// Ticks count from the start of the year 1.
static void append_moment(uint64_t ticks, struct text *text)
{
    unsigned day = (unsigned)(ticks / TICKS_PER_DAY);
    unsigned year = 1 + day / DAYS_PER_400_YEARS * 400;
    unsigned month = 1;
    for (day %= DAYS_PER_400_YEARS; day >= days_in_month(year, month); month = month % 12 + 1) {
        day -= days_in_month(year, month);
        year += month == 12;
    }
    text_printf(text, "%04u-%02u-%02uT", year, month, day + 1);
    append_clock(ticks, text);
    text_printf(text, ".%07" PRIu64, ticks % TICKS_PER_SECOND);
}

static struct error *read_date(struct runtime *runtime, const struct value *value, int64_t *ticks,
                               unsigned *zone)
{
    TRY(value_integer_field(runtime, value, "_dateData", ticks));
    *zone = (unsigned)((uint64_t)*ticks >> DATE_KIND_SHIFT);
    *ticks &= (INT64_C(1) << DATE_KIND_SHIFT) - 1;
    return NULL;
}

static struct error *append_date_time(struct runtime *runtime, const struct value *value, struct text *text,
                                      enum scalar_kind *kind)
{
    int64_t ticks;
    unsigned zone;
    TRY(read_date(runtime, value, &ticks, &zone));
    if (ticks >= TICKS_TO_YEAR_10000)
        return NULL;
    append_moment((uint64_t)ticks, text);
    text_append(text, zone == DATE_KIND_UTC ? "Z" : "");
    *kind = zone > DATE_KIND_UTC ? SCALAR_LOCAL_DATE_TIME : SCALAR_DATE_TIME;
    return NULL;
}

static struct error *append_date_time_offset(struct runtime *runtime, const struct value *value,
                                             struct text *text, enum scalar_kind *kind)
{
    struct value universal;
    int64_t ticks;
    int64_t minutes;
    unsigned zone;
    TRY(value_field(runtime, value, "_dateTime", &universal));
    TRY(read_date(runtime, &universal, &ticks, &zone));
    TRY(value_integer_field(runtime, value, "_offsetMinutes", &minutes));
    if (minutes < -MAX_OFFSET_MINUTES || minutes > MAX_OFFSET_MINUTES)
        return NULL;
    ticks += minutes * TICKS_PER_MINUTE;
    if (ticks < 0 || ticks >= TICKS_TO_YEAR_10000)
        return NULL;
    append_moment((uint64_t)ticks, text);
    text_printf(text, "%c%02d:%02d", minutes < 0 ? '-' : '+', abs((int)minutes) / 60, abs((int)minutes) % 60);
    *kind = SCALAR_DATE_TIME_OFFSET;
    return NULL;
}

static struct error *append_time_span(struct runtime *runtime, const struct value *value, struct text *text,
                                      enum scalar_kind *kind)
{
    int64_t signed_ticks;
    TRY(value_integer_field(runtime, value, "_ticks", &signed_ticks));
    uint64_t ticks = signed_ticks < 0 ? -(uint64_t)signed_ticks : (uint64_t)signed_ticks;
    text_append(text, signed_ticks < 0 ? "-" : "");
    if (ticks >= TICKS_PER_DAY)
        text_printf(text, "%" PRIu64 ".", ticks / TICKS_PER_DAY);
    append_clock(ticks, text);
    if (ticks % TICKS_PER_SECOND)
        text_printf(text, ".%07" PRIu64, ticks % TICKS_PER_SECOND);
    *kind = SCALAR_TIME_SPAN;
    return NULL;
}

static struct error *append_guid(struct runtime *runtime, const struct value *value, struct text *text,
                                 enum scalar_kind *kind)
{
    struct value parts['k' - 'a' + 1];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        TRY(value_field(runtime, value, (char[]){'_', (char)('a' + i), 0}, &parts[i]));
    text_printf(text, "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64, parts[0].bits, parts[1].bits, parts[2].bits);
    for (size_t i = 3; i < COUNT_OF(parts); i++)
        text_printf(text, "%s%02" PRIx64, i == 3 || i == 5 ? "-" : "", parts[i].bits);
    *kind = SCALAR_GUID;
    return NULL;
}

static struct error *append_decimal(struct runtime *runtime, const struct value *value, struct text *text,
                                    enum scalar_kind *kind)
{
    int64_t flags;
    int64_t high;
    int64_t low;
    TRY(value_integer_field(runtime, value, "_flags", &flags));
    TRY(value_integer_field(runtime, value, "_hi32", &high));
    TRY(value_integer_field(runtime, value, "_lo64", &low));
    unsigned scale = (uint8_t)((uint64_t)flags >> DECIMAL_SCALE_SHIFT);
    if (flags & DECIMAL_UNUSED_FLAGS || scale > DECIMAL_MAX_SCALE)
        return NULL;
    unsigned __int128 number = (unsigned __int128)(uint32_t)high << 64 | (uint64_t)low;
    text_append(text, flags < 0 && number ? "-" : "");
    char digits[DECIMAL_DIGITS];
    unsigned count = 0;
    for (; number || count <= scale; number /= 10)
        digits[count++] = (char)('0' + number % 10);
    while (count--)
        text_printf(text, "%c%s", digits[count], count && count == scale ? "." : "");
    *kind = SCALAR_DECIMAL;
    return NULL;
}

static struct error *append_primitive(struct runtime *runtime, const struct value *value, struct text *text,
                                      enum scalar_kind *kind)
{
    enum element_type storage = value->storage;
    size_t length = text->length;
    if (value->kind == VALUE_POINTER || storage == ELEMENT_NATIVE_INT || storage == ELEMENT_NATIVE_UINT) {
        text_printf(text, "0x%" PRIx64, value->bits);
        *kind = SCALAR_POINTER;
        return NULL;
    }
    if (value->type->is_enum)
        TRY(enum_name_append(runtime, value->type, value->bits, text));
    if (text->length == length)
        primitive_append(storage, value->bits, text);
    *kind = value->type->is_enum         ? SCALAR_ENUM
            : storage == ELEMENT_BOOLEAN ? SCALAR_BOOLEAN
            : storage == ELEMENT_CHAR    ? SCALAR_CHAR
            : value_is_integer(value)    ? SCALAR_INTEGER
                                         : SCALAR_REAL;
    return NULL;
}

struct error *scalar_append(struct runtime *runtime, const struct value *value, struct text *text,
                            enum scalar_kind *kind)
{
    static const struct {
        const char *definition;
        struct error *(*append)(struct runtime *runtime, const struct value *value, struct text *text,
                                enum scalar_kind *kind);
    } structs[] = {
        {"System.DateTime", append_date_time}, {"System.DateTimeOffset", append_date_time_offset},
        {"System.TimeSpan", append_time_span}, {"System.Guid", append_guid},
        {"System.Decimal", append_decimal},
    };
    *kind = SCALAR_NONE;
    if (value->kind == VALUE_PRIMITIVE || value->kind == VALUE_POINTER)
        TRY(append_primitive(runtime, value, text, kind));
    for (size_t i = 0; value->kind == VALUE_STRUCT && i < COUNT_OF(structs); i++) {
        if (exact_type_is(value->type, structs[i].definition))
            TRY(structs[i].append(runtime, value, text, kind));
    }
    return text_error(text);
}
