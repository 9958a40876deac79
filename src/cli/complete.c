#include "cli/complete.h"

#include "cli/call.h"
#include "cli/format.h"

struct completion {
    const char *typed;
    struct buffer *out;
};

static void offer(const struct completion *completion, const char *word, const char *meaning)
{
    /* Bash puts a candidate on the command line as it is, and some come from the server. */
    g_autofree char *quoted = format_shell_word(word);
    if (!g_str_has_prefix(word, completion->typed) || !g_str_equal(quoted, word))
        return;
    buffer_printf(completion->out, "%s%s%s\n", word, meaning != NULL ? "\t" : "",
                  meaning != NULL ? meaning : "");
}

static void offer_choices(const struct completion *completion, const char *const *choices)
{
    for (; choices != NULL && *choices != NULL; choices++)
        offer(completion, *choices, NULL);
}

static void offer_verbs(const struct completion *completion, const char *group)
{
    const char *last_group = NULL;
    for (const struct verb *const *verb = verb_table; *verb != NULL; verb++) {
        const char *word = verb_word_after(*verb, group);
        if (word == (*verb)->name)
            offer(completion, word, (*verb)->summary);
        else if (word != NULL && g_strcmp0((*verb)->group, last_group) != 0)
            offer(completion, word, verb_group_summary((*verb)->group));
        last_group = (*verb)->group;
    }
}

static void offer_flags(const struct completion *completion, const GArray *flags)
{
    for (size_t i = 0; i < flags->len; i++) {
        const struct flag *flag = &g_array_index(flags, struct flag, i);
        g_autofree char *word = g_strconcat("--", flag->name, NULL);
        offer(completion, word, flag->help);
    }
}

/* `outline` has no flag that lacks its value. */
static void offer_suggestions(const struct completion *completion, const struct outline *outline,
                              void (*suggest)(struct call *call, GPtrArray *words))
{
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    struct call call = call_of(outline->verb);
    call.is_completing = true;
    if (call_parse(&call, outline, &(struct error){0}) && !call_has(&call, &flag_password_stdin))
        suggest(&call, words);
    call_free(&call);
    for (size_t i = 0; i < words->len; i++)
        offer(completion, words->pdata[i], NULL);
}

static void offer_operand(const struct completion *completion, const struct outline *outline)
{
    const struct operand *operand = verb_operand(outline->verb, outline->operand_count);
    if (operand == NULL)
        return;
    offer_choices(completion, operand->choices);
    if (operand->suggest != NULL)
        offer_suggestions(completion, outline, operand->suggest);
}

/* Takes the flag that lacks its value off `outline`. */
static void offer_value(const struct completion *completion, struct outline *outline)
{
    const struct flag *flag = g_steal_pointer(&outline->pending);
    g_ptr_array_remove_index(outline->rest, outline->rest->len - 1);
    offer_choices(completion, flag->choices);
    if (flag->suggest != NULL)
        offer_suggestions(completion, outline, flag->suggest);
}

void complete_words(char *const *words, struct buffer *out)
{
    g_auto(GStrv) finished = g_strdupv((char **)words);
    size_t count = g_strv_length(finished);
    g_autofree char *typed = count > 0 ? g_steal_pointer(&finished[count - 1]) : g_strdup("");
    struct completion completion = {.typed = typed, .out = out};

    struct outline outline = outline_of(finished);
    if (outline.pending != NULL && outline.pending->kind == FLAG_PATH)
        buffer_append(out, SLICE(COMPLETE_FILES "\n"));
    else if (outline.pending != NULL)
        offer_value(&completion, &outline);
    else if (typed[0] == '-')
        offer_flags(&completion, outline.flags);
    else if (outline.verb != NULL)
        offer_operand(&completion, &outline);
    else if (outline.unknown_verb == NULL)
        offer_verbs(&completion, outline.group);
    outline_free(&outline);
}
