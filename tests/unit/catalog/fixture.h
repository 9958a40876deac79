/* fixture.h: changes to a catalog, made the way a node makes them: through an encoded entry. */
#pragma once

#include "catalog/catalog.h"
#include "unit/test.h"

/* Topics' ids. */
enum {
    PARCELS = 11,
    OTHER = 12,
    THIRD = 13,
    SPARE = 900000,
};

static inline struct catalog_change creation(const char *name, uint64_t id)
{
    return (struct catalog_change){
        .action = CATALOG_CREATE_TOPIC,
        .name = slice_of_string(name),
        .settings = topic_default_settings(),
        .topic_id = id,
    };
}

static inline struct catalog_change alteration(uint64_t id, enum topic_setting setting,
                                               uint64_t value)
{
    struct catalog_change change = {
        .action = CATALOG_ALTER_TOPIC, .altered = TOPIC_BIT(setting), .topic_id = id};
    change.settings.values[setting] = value;
    return change;
}

static inline struct catalog_change action_on(uint64_t id, enum catalog_action action)
{
    return (struct catalog_change){.action = action, .topic_id = id};
}

/* Also expects catalog_check to have foreseen the verdict. */
static inline struct catalog_verdict verdict_on(struct catalog *catalog,
                                                struct catalog_change change)
{
    struct error foreseen = {0};
    bool passed = catalog_check(catalog, &change, &foreseen);

    struct buffer entry = {0};
    struct catalog_verdict verdict;
    struct error error = {0};
    catalog_change_encode(&change, &entry);
    EXPECT(catalog_apply(catalog, buffer_slice(&entry), &verdict, &error));
    buffer_free(&entry);

    EXPECT_EQUAL(passed, verdict.rejection.code == ERROR_NONE);
    EXPECT_EQUAL(foreseen.code, verdict.rejection.code);
    return verdict;
}

static inline enum error_code outcome(struct catalog *catalog, struct catalog_change change)
{
    return verdict_on(catalog, change).rejection.code;
}

static inline void make(struct catalog *catalog, struct catalog_change change)
{
    EXPECT_EQUAL(outcome(catalog, change), ERROR_NONE);
}

/* In the JSON that these take, single quotes stand for double ones. The caller drops the result. */
json_t *parse(const char *text);

/* These give the change a client's fields. Its strings last as long as the program. */
struct catalog_change with_retry(struct catalog_change change, const char *fields);
struct catalog_change consumer_change(enum catalog_action action, uint64_t topic_id,
                                      const char *name, uint64_t id, const char *fields);

struct catalog_change link_change(enum catalog_action action, uint64_t parent_id,
                                  uint64_t child_id);

/* `grants` is JSON, and lasts as long as the program. */
struct catalog_change user_change(const struct catalog *catalog, enum catalog_action action,
                                  const char *name, const char *grants);

/* The zeroed caller if there is no such user. */
struct caller logged_in(const struct catalog *catalog, const char *name);
struct catalog_change by(const struct catalog *catalog, const char *name,
                         struct catalog_change change);

/* The text serves as its own digest. */
struct catalog_change with_schema(struct catalog_change change, const char *text);

/* It has the topics parcels, other and third. */
struct catalog *catalog_of_three(void);

struct catalog *restored_copy(const struct catalog *catalog);

/* The snapshot, less the catalog's own revision. The caller frees it. */
char *contents_of(const struct catalog *catalog);

/* Also expects nothing but the revision to have changed. */
void expect_refusal(struct catalog *catalog, struct catalog_change change, enum error_code code,
                    const char *advice);
