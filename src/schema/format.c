#include "schema/format.h"

#include "schema/format_grammar.h"
#include "schema/pattern_syntax.h"

struct format {
    const char *name;
    bool (*check)(struct slice text);
    size_t bytes_per_step;
};

/* RFC 4122, of any version and variant. */
static bool is_uuid(struct slice text)
{
    static const char form[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    if (text.size != strlen(form))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        if (form[i] == '-' ? text.data[i] != '-' : !g_ascii_isxdigit(text.data[i]))
            return false;
    }
    return true;
}

/* RFC 6901. */
static bool is_json_pointer(struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '~' &&
            (i + 1 == text.size || !grammar_is_one_of(text.data[i + 1], "01")))
            return false;
    }
    return text.size == 0 || text.data[0] == '/';
}

static bool is_relative_json_pointer(struct slice text)
{
    return grammar_take_count(&text).size > 0 &&
           (slice_equal(text, SLICE("#")) || is_json_pointer(text));
}

static bool take_version_labels(struct slice *text, bool allows_leading_zeros)
{
    do {
        struct slice label = grammar_take_run(text, G_ASCII_ALNUM, "-");
        struct slice rest = label;
        bool is_count = grammar_take_count(&rest).size > 0;
        if (label.size == 0 || (rest.size == 0 && !is_count && !allows_leading_zeros))
            return false;
    } while (grammar_take(text, '.'));
    return true;
}

/* Semantic Versioning 2.0.0. */
static bool is_semver(struct slice text)
{
    for (int i = 0; i < 3; i++) {
        if ((i > 0 && !grammar_take(&text, '.')) || grammar_take_count(&text).size == 0)
            return false;
    }
    return (!grammar_take(&text, '-') || take_version_labels(&text, false)) &&
           (!grammar_take(&text, '+') || take_version_labels(&text, true)) && text.size == 0;
}

static const struct format formats[] = {
    {"date", format_is_date, 16},
    {"time", format_is_time, 16},
    {"date-time", format_is_date_time, 16},
    {"duration", format_is_duration, 16},
    {"period", format_is_period, 8},
    {"email", format_is_email, 4},
    {"hostname", format_is_hostname, 4},
    {"ipv4", format_is_ipv4, 8},
    {"ipv6", format_is_ipv6, 8},
    {"uri", format_is_uri, 4},
    {"iri", format_is_iri, 4},
    {"uri-reference", format_is_uri_reference, 4},
    {"iri-reference", format_is_iri_reference, 4},
    {"uri-template", format_is_uri_template, 4},
    {"uuid", is_uuid, 16},
    {"regex", pattern_is_well_formed, 1},
    {"json-pointer", is_json_pointer, 16},
    {"relative-json-pointer", is_relative_json_pointer, 16},
    {"semver", is_semver, 4},
};

const struct format *format_find(struct slice name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (slice_equal(name, slice_of_string(formats[i].name)))
            return &formats[i];
    }
    return NULL;
}

const char *format_name(const struct format *format)
{
    return format->name;
}

bool format_check(const struct format *format, struct slice text)
{
    return format->check(text);
}

uint64_t format_steps(const struct format *format, struct slice text)
{
    return 1 + text.size / format->bytes_per_step;
}
