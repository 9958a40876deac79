#include "schema/compare.h"

#include "base/text.h"
#include "schema/compare_proof.h"

enum {
    QUOTE_MAX_BYTES = 200,
};

static bool is_wider(struct proof *proof)
{
    struct keyword_pair draft = {.name = "$schema", .new_schema = schema_root(proof->next)};
    if (schema_draft(proof->current) != schema_draft(proof->next))
        return proof_refuse(proof, &draft, "changed; keep the same draft");
    if (schema_mixes_drafts(proof->current) || schema_mixes_drafts(proof->next))
        return proof_refuse(proof, &draft, "differs within a document, which cannot be compared");
    return proof_root_widens(proof) && proof->steps > 0;
}

static void append_quote(struct buffer *out, struct slice text)
{
    text_append_printable(out, slice_of(text.data, MIN(text.size, QUOTE_MAX_BYTES)));
    if (text.size > QUOTE_MAX_BYTES)
        buffer_append(out, SLICE("..."));
}

static void append_refusal(struct buffer *out, const struct proof *proof)
{
    if (proof->steps == 0) {
        buffer_append(out, SLICE("schema root: the versions are too intricate to compare; keep "
                                 "branches in their order, and chains of $ref short"));
        return;
    }
    struct buffer pointer = {0};
    tree_append_pointer(&pointer, schema_root(proof->next), proof->where);
    buffer_append(out, pointer.size == 0 ? SLICE("schema root") : SLICE("at "));
    append_quote(out, buffer_slice(&pointer));
    buffer_free(&pointer);

    buffer_printf(out, ": %s ", proof->subject);
    if (proof->named != NULL) {
        bool is_string = proof->named->kind == JSON_KIND_STRING;
        buffer_append_byte(out, '\'');
        append_quote(out, is_string ? proof->named->text : proof->named->name);
        buffer_append(out, SLICE("' "));
    }
    buffer_append(out, slice_of_string(proof->problem));
}

static bool is_same(const struct schema *current, const struct schema *next)
{
    if (tree_equal(schema_root(current), schema_root(next)))
        return true;
    struct proof proof = proof_begin(current, next);
    proof.is_whole_document = true;
    bool is_alike = proof_is_alike(&proof, schema_root(current), schema_root(next));
    proof_end(&proof);
    return is_alike;
}

enum schema_relation schema_compare(const struct schema *current, const struct schema *next,
                                    struct error *error)
{
    if (is_same(current, next))
        return SCHEMA_SAME;

    struct proof proof = proof_begin(current, next);
    bool is_proved = is_wider(&proof);
    if (!is_proved) {
        struct buffer refusal = {0};
        append_refusal(&refusal, &proof);
        error_set(error, ERROR_INVALID,
                  "invalid argument: schema incompatible with previous version: %.*s",
                  SLICE_FORMAT(buffer_slice(&refusal)));
        buffer_free(&refusal);
    }
    proof_end(&proof);
    return is_proved ? SCHEMA_WIDER : SCHEMA_INCOMPATIBLE;
}
