/* A payload is parsed once and checked in one pass that stops at the first violation. Only then
 * does a second pass, with a budget of its own, gather the report. */
#include "schema/pattern.h"
#include "schema/run.h"

#define MAX_PAYLOAD_DEPTH 256
#define BUDGET_BASE_STEPS UINT64_C(100000)
#define BUDGET_STEPS_PER_BYTE 32
#define MAX_DETAIL_BYTES 1024

struct schema_workspace *schema_workspace_create(void)
{
    struct schema_workspace *workspace = g_new0(struct schema_workspace, 1);
    workspace->pattern_scratch = pattern_scratch_create();
    return workspace;
}

void schema_workspace_free(struct schema_workspace *workspace)
{
    if (workspace == NULL)
        return;
    tree_free(&workspace->tree);
    buffer_free(&workspace->marks);
    buffer_free(&workspace->table);
    pattern_scratch_free(workspace->pattern_scratch);
    report_free(&workspace->report);
    g_free(workspace);
}

/* `error` is the scanner's, if the payload is malformed. */
static const char *explain_unparsed(enum tree_outcome outcome, struct slice payload,
                                    const struct error *error)
{
    if (outcome == TREE_TOO_DEEP)
        return "payload nests deeper than " G_STRINGIFY(MAX_PAYLOAD_DEPTH) " levels";
    if (outcome == TREE_EXPONENT_OUT_OF_RANGE)
        return "payload has a number with an exponent outside -1000 to 1000";
    if (payload.size == 0)
        return "invalid json: the payload is empty, and must be one JSON value";
    if (payload.size >= 3 && memcmp(payload.data, "\xef\xbb\xbf", 3) == 0)
        return "invalid json: the payload begins with a byte-order mark; send it without one";
    return error->message;
}

static void report_halt(struct report *report, const struct schema *schema, const struct run *run)
{
    static const char *const reasons[] = {
        [RUN_OUT_OF_STEPS] = "validation ran out of its budget of steps",
        [RUN_TOO_DEEP] = "validation applies too many schemas within one another",
        [RUN_PATTERN_TOO_COSTLY] = "a pattern passed its match limit",
    };
    struct slice place = report_pointer(report, schema_root(schema), run->halted_at);
    char detail[MAX_DETAIL_BYTES];
    g_snprintf(detail, sizeof detail, "%s at '#%.*s' in the schema; simplify that or the payload",
               reasons[run->halt], SLICE_FORMAT(place));
    if (!report_add(report, SLICE(""), detail))
        report_cut(report);
}

static enum schema_outcome make_pass(struct run *run, const struct schema *schema, uint64_t budget,
                                     uint64_t *allowance)
{
    uint64_t granted = allowance == NULL ? budget : MIN(budget, *allowance);
    run->steps_left = granted;
    bool is_valid = run_apply(run, schema->rules[0], tree_root(&run->workspace->tree), NO_MARKS);
    bool ran_out = run->halt == RUN_OUT_OF_STEPS;
    if (allowance != NULL)
        *allowance -= ran_out ? granted : granted - run->steps_left;
    if (ran_out && granted < budget)
        return SCHEMA_UNDECIDED;
    return is_valid && run->halt == RUN_GOING ? SCHEMA_VALID : SCHEMA_INVALID;
}

static enum schema_outcome refuse(const struct report *report, struct error *error)
{
    error_set(error, ERROR_INVALID, "%.*s", SLICE_FORMAT(buffer_slice(&report->text)));
    return SCHEMA_INVALID;
}

enum schema_outcome schema_validate(const struct schema *schema, const char *name,
                                    struct slice payload, struct schema_workspace *workspace,
                                    uint64_t *allowance, struct error *error)
{
    struct report *report = &workspace->report;
    enum tree_outcome parsed = tree_parse(&workspace->tree, payload, MAX_PAYLOAD_DEPTH, error);
    if (allowance != NULL)
        *allowance -= MIN(*allowance, tree_size(&workspace->tree));
    if (parsed != TREE_PARSED) {
        report_begin(report, name);
        report_add(report, SLICE(""), explain_unparsed(parsed, payload, error));
        return refuse(report, error);
    }

    uint64_t budget = BUDGET_BASE_STEPS + BUDGET_STEPS_PER_BYTE * payload.size;
    struct run run = {.workspace = workspace};
    enum schema_outcome outcome = make_pass(&run, schema, budget, allowance);
    if (outcome != SCHEMA_INVALID)
        return outcome;

    report_begin(report, name);
    if (run.halt != RUN_GOING) {
        report_halt(report, schema, &run);
        return refuse(report, error);
    }
    run = (struct run){.workspace = workspace, .is_reporting = true};
    if (make_pass(&run, schema, budget, allowance) == SCHEMA_UNDECIDED)
        return SCHEMA_UNDECIDED;
    if (run.halt != RUN_GOING)
        report_cut(report);
    return refuse(report, error);
}
