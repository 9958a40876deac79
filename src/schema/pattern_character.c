#include "base/split.h"
#include "schema/pattern_reader.h"

/* Sets are spelled out, since PCRE2's \s and dot differ from ECMA's. */
#define EVERYTHING "\\x00-\\x{10ffff}"
#define DOT "[^\\n\\r\\x{2028}\\x{2029}]"

static const struct {
    char letter;
    const char *members;
} class_escapes[] = {
    {'d', "0-9"},
    {'D', "\\x00-\\x2f\\x3a-\\x{10ffff}"},
    {'w', "0-9A-Z_a-z"},
    {'W', "\\x00-\\x2f\\x3a-\\x40\\x5b-\\x5e\\x60\\x7b-\\x{10ffff}"},
    {'s', "\\t-\\r\\x20\\xa0\\x{1680}\\x{2000}-\\x{200a}\\x{2028}\\x{2029}\\x{202f}\\x{205f}"
          "\\x{3000}\\x{feff}"},
    {'S', "\\x00-\\x08\\x0e-\\x1f\\x21-\\x9f\\xa1-\\x{167f}\\x{1681}-\\x{1fff}\\x{200b}-\\x{2027}"
          "\\x{202a}-\\x{202e}\\x{2030}-\\x{205e}\\x{2060}-\\x{2fff}\\x{3001}-\\x{fefe}"
          "\\x{ff00}-\\x{10ffff}"},
};

/* PCRE2 knows the general categories only by their short names. */
static const struct {
    const char *name;
    const char *code;
} categories[] = {
    {"Letter", "L"},
    {"Cased_Letter", "L&"},
    {"LC", "L&"},
    {"Uppercase_Letter", "Lu"},
    {"Lowercase_Letter", "Ll"},
    {"Titlecase_Letter", "Lt"},
    {"Modifier_Letter", "Lm"},
    {"Other_Letter", "Lo"},
    {"Mark", "M"},
    {"Combining_Mark", "M"},
    {"Nonspacing_Mark", "Mn"},
    {"Spacing_Mark", "Mc"},
    {"Enclosing_Mark", "Me"},
    {"Number", "N"},
    {"Decimal_Number", "Nd"},
    {"digit", "Nd"},
    {"Letter_Number", "Nl"},
    {"Other_Number", "No"},
    {"Punctuation", "P"},
    {"punct", "P"},
    {"Connector_Punctuation", "Pc"},
    {"Dash_Punctuation", "Pd"},
    {"Open_Punctuation", "Ps"},
    {"Close_Punctuation", "Pe"},
    {"Initial_Punctuation", "Pi"},
    {"Final_Punctuation", "Pf"},
    {"Other_Punctuation", "Po"},
    {"Symbol", "S"},
    {"Math_Symbol", "Sm"},
    {"Currency_Symbol", "Sc"},
    {"Modifier_Symbol", "Sk"},
    {"Other_Symbol", "So"},
    {"Separator", "Z"},
    {"Space_Separator", "Zs"},
    {"Line_Separator", "Zl"},
    {"Paragraph_Separator", "Zp"},
    {"Other", "C"},
    {"Control", "Cc"},
    {"cntrl", "Cc"},
    {"Format", "Cf"},
    {"Surrogate", "Cs"},
    {"Private_Use", "Co"},
    {"Unassigned", "Cn"},
    {"Assigned", "^Cn"},
};

/* Stands for a member of a class that is a set, and not one character. */
#define A_SET ((gunichar)0x110000)

static void emit_character(struct pattern_reader *reader, gunichar character)
{
    if (reader->out != NULL)
        buffer_printf(&reader->out->text, "\\x{%x}", character);
}

static bool read_property(struct pattern_reader *reader, char letter)
{
    bool is_open = grammar_take(&reader->rest, '{');
    struct slice name = grammar_take_run(&reader->rest, G_ASCII_ALNUM, "_=");
    if (!is_open || name.size == 0 || !grammar_take(&reader->rest, '}'))
        return pattern_reader_fail(reader, "\\p needs a name in braces, as in \\p{Letter}");
    if (reader->out == NULL)
        return true;

    if (!slice_take_prefix(&name, SLICE("General_Category=")))
        slice_take_prefix(&name, SLICE("gc="));
    for (size_t i = 0; i < G_N_ELEMENTS(categories); i++) {
        if (slice_equal(name, slice_of_string(categories[i].name)))
            name = slice_of_string(categories[i].code);
    }
    buffer_printf(&reader->out->text, "\\%c{%.*s}", letter, SLICE_FORMAT(name));
    return true;
}

static bool take_hexadecimal(struct slice *text, size_t width, gunichar *value)
{
    if (width == 0 || text->size < width)
        return false;
    *value = 0;
    for (size_t i = 0; i < width; i++) {
        if (!g_ascii_isxdigit(text->data[i]))
            return false;
        *value = *value * 16 + (gunichar)g_ascii_xdigit_value(text->data[i]);
        if (*value >= A_SET)
            return false;
    }
    *text = slice_after(*text, width);
    return true;
}

static bool take_unicode_escape(struct slice *text, gunichar *character)
{
    if (grammar_take(text, '{')) {
        struct slice digits = grammar_take_run(text, G_ASCII_XDIGIT, "");
        return take_hexadecimal(&digits, digits.size, character) && grammar_take(text, '}');
    }
    if (!take_hexadecimal(text, 4, character))
        return false;

    struct slice rest = *text;
    gunichar low = 0;
    if ((*character & 0xFC00) == 0xD800 && slice_take_prefix(&rest, SLICE("\\u")) &&
        take_hexadecimal(&rest, 4, &low) && (low & 0xFC00) == 0xDC00) {
        *character = 0x10000 + ((*character & 0x3FF) << 10) + (low & 0x3FF);
        *text = rest;
    }
    return true;
}

/* What follows a backslash. There must be something left. */
static bool take_character_escape(struct slice *text, gunichar *character)
{
    static const char controls[] = "btnvfr"; /* U+0008 and on */
    char letter = text->data[0];
    *character = grammar_take_character(text);
    if (grammar_is_one_of(letter, controls)) {
        *character = '\b' + (gunichar)(strchr(controls, letter) - controls);
        return true;
    }
    switch (letter) {
    case '0':
        *character = 0;
        return grammar_take_digits(text).size == 0;
    case 'c':
        if (text->size == 0 || !g_ascii_isalpha(text->data[0]))
            return false;
        *character = grammar_take_character(text) % 32;
        return true;
    case 'x':
        return take_hexadecimal(text, 2, character);
    case 'u':
        return take_unicode_escape(text, character);
    default:
        return !g_ascii_isalnum(letter);
    }
}

/* Reads and emits one character or one set, in a form that fits inside brackets. */
static bool read_member(struct pattern_reader *reader, gunichar *character)
{
    struct slice *rest = &reader->rest;
    if (!grammar_take(rest, '\\')) {
        *character = grammar_take_character(rest);
        emit_character(reader, *character);
        return true;
    }
    if (rest->size == 0)
        return pattern_reader_fail(reader, "it ends with a backslash");

    *character = A_SET;
    char letter = rest->data[0];
    if (grammar_take_one_of(rest, "pP"))
        return read_property(reader, letter);
    for (size_t i = 0; i < G_N_ELEMENTS(class_escapes); i++) {
        if (grammar_take(rest, class_escapes[i].letter)) {
            pattern_reader_emit(reader, class_escapes[i].members);
            return true;
        }
    }
    if (!take_character_escape(rest, character))
        return pattern_reader_fail(reader, "ECMA-262 has no such escape");
    emit_character(reader, *character);
    return true;
}

/* A member, or two with a dash between them. `last` gets the later one. */
static bool read_range(struct pattern_reader *reader, gunichar *last)
{
    struct slice *rest = &reader->rest;
    if (!read_member(reader, last))
        return false;
    if (rest->size < 2 || rest->data[1] == ']' || !grammar_take(rest, '-'))
        return true;

    gunichar first = *last;
    bool ends_with_set =
        rest->size >= 2 && rest->data[0] == '\\' && grammar_is_one_of(rest->data[1], "dDwWsSpP");
    bool is_range = first != A_SET && !ends_with_set;
    pattern_reader_emit(reader, is_range ? "-" : "\\-");
    if (!read_member(reader, last))
        return false;
    return !is_range || first <= *last || pattern_reader_fail(reader, "a range is out of order");
}

static bool read_class(struct pattern_reader *reader)
{
    bool is_negated = grammar_take(&reader->rest, '^');
    if (grammar_take(&reader->rest, ']')) {
        pattern_reader_emit(reader, is_negated ? "[" EVERYTHING "]" : "[^" EVERYTHING "]");
        return true;
    }

    pattern_reader_emit(reader, is_negated ? "[^" : "[");
    size_t wide_items = 0; /* the others go in a bitmap */
    while (!grammar_take(&reader->rest, ']')) {
        gunichar last = 0;
        if (reader->rest.size == 0)
            return pattern_reader_fail(reader, "a [ is not closed");
        if (!read_range(reader, &last))
            return false;
        wide_items += last == A_SET ? 4 : last > 0xFF;
    }
    pattern_reader_emit(reader, "]");
    if (reader->out != NULL)
        reader->out->largest_class = MAX(reader->out->largest_class, wide_items);
    return true;
}

bool pattern_read_character(struct pattern_reader *reader)
{
    if (grammar_take(&reader->rest, '['))
        return read_class(reader);
    if (grammar_take(&reader->rest, '.')) {
        pattern_reader_emit(reader, DOT);
        return true;
    }
    /* PCRE2 compiles a class of one character as that character. */
    gunichar character = 0;
    pattern_reader_emit(reader, "[");
    bool is_read = read_member(reader, &character);
    pattern_reader_emit(reader, "]");
    return is_read;
}
