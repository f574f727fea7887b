#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/types.h"

enum { MOST_FLAGS = 5, MOST_DIGITS = 2, CONVERSION_SIZE = 32, LONGEST_NUMBER = 512 };

static const char digits[] = "0123456789";

bool rille_is_conversion(const char *text)
{
    if (*text++ != '%')
        return false;
    text += *text == '^';
    size_t flags = strspn(text, "-+ #0"), width = strspn(text + flags, digits);
    text += flags + width;
    size_t precision = *text == '.' ? strspn(++text, digits) : 0;
    text += precision;
    return flags <= MOST_FLAGS && width <= MOST_DIGITS && precision <= MOST_DIGITS && *text &&
           strchr("diuoxXcaAeEfFgGs", *text) && !text[1];
}

static int64_t as_integer(const rille_type *type, rille_datum datum)
{
    if (!is_float(type))
        return is_signed(type) ? datum.i64 << (64 - bits_of(type)) >> (64 - bits_of(type))
                               : datum.i64;
    double number = type->kind == RILLE_F32 ? datum.f32 : datum.f64;
    return number >= 0x1p63 && number < 0x1p64 ? (int64_t)(uint64_t)number
           : fabs(number) < 0x1p63             ? (int64_t)number
                                               : INT64_MIN;
}

static double as_float(const rille_type *type, rille_datum datum)
{
    if (!is_float(type))
        return type->kind == RILLE_U64 ? (double)datum.u64 : (double)as_integer(type, datum);
    double number = type->kind == RILLE_F32 ? datum.f32 : datum.f64;
    return isnan(number) ? NAN : number; /* the sign of a NaN differs between devices */
}

/* Only a short decimal can be a tie. */
static void show_float(char *text, size_t size, const char *conversion, double number,
                       bool rounds_ties_away)
{
    char exact[2 * CONVERSION_SIZE], wider[CONVERSION_SIZE];
    int length = (int)strlen(conversion) - 1;
    snprintf(text, size, conversion, number);
    if (!rounds_ties_away || !isfinite(number) || strtod(text, NULL) == number)
        return;
    snprintf(exact, sizeof exact, "%.32e", fabs(number));
    if (strspn(exact + 17, "0") < 17)
        return;
    snprintf(wider, sizeof wider, "%.*sL%s", length, conversion, conversion + length);
    snprintf(text, size, wider, nextafterl(number, 2.0L * number));
}

static void write_value(FILE *file, const struct piece *piece, rille_datum datum)
{
    const rille_type *type = piece->type;
    bool rounds_ties_away = piece->text[1] == '^';
    char conversion[CONVERSION_SIZE], text[LONGEST_NUMBER];
    int length =
        snprintf(conversion, sizeof conversion, "%%%s", piece->text + 1 + rounds_ties_away) - 1;
    char letter = conversion[length];
    if (letter == 'c') {
        fprintf(file, conversion, (int)as_integer(type, datum));
    } else if (strchr("diuoxX", letter)) {
        snprintf(text, sizeof text, "%.*sll%c", length, conversion, letter);
        fprintf(file, text, (long long)as_integer(type, datum));
    } else if (letter != 's') {
        show_float(text, sizeof text, conversion, as_float(type, datum), rounds_ties_away);
        fputs(text, file);
    } else {
        if (is_float(type))
            show_float(text, sizeof text, "%.14g", as_float(type, datum), rounds_ties_away);
        else if (type->kind == RILLE_BOOL)
            snprintf(text, sizeof text, "%s", datum.boolean ? "true" : "false");
        else
            snprintf(text, sizeof text,
                     is_address(type)  ? "0x%012" PRIx64
                     : is_signed(type) ? "%" PRId64
                                       : "%" PRIu64,
                     as_integer(type, datum));
        fprintf(file, conversion, text);
    }
}

int text_write(FILE *file, const struct site *site, const rille_datum *words)
{
    int used = 0;
    flockfile(file);
    for (const struct piece *piece = site->pieces; piece < site->pieces + site->piece_count;
         piece++) {
        bool is_shown = !piece->has_condition || words[used++].boolean;
        if (is_shown && piece->type)
            write_value(file, piece, words[used]);
        else if (is_shown)
            fputs(piece->text, file);
        used += piece->type != NULL;
    }
    funlockfile(file);
    return used;
}
