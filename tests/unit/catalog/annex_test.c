/* What SQS's queues need of the catalog: annexes, conditional changes and case-sensitive names. */
#include "catalog/state.h"
#include "unit/catalog/fixture.h"

#include <glib.h>

static struct catalog_change annexing(uint64_t id, json_t *annex)
{
    return (struct catalog_change){
        .action = CATALOG_ALTER_TOPIC, .topic_id = id, .topic.annex = annex};
}

/* The caller drops it. */
static json_t *annex_of_size(size_t size)
{
    g_autofree char *filling = g_strnfill(size - strlen("{'a':''}"), 'x');
    return json_pack("{ss}", "a", filling);
}

static struct catalog_change case_sensitive(struct catalog_change change)
{
    change.topic.is_case_sensitive = true;
    return change;
}

static struct catalog_change queue_creation(uint64_t partitions, bool dedupes_by_key)
{
    struct catalog_change change = creation("jobs.fifo", PARCELS);
    change.settings.values[TOPIC_DELIVERY_RULES] = DELIVERY_RULES_SQS;
    change.settings.values[TOPIC_ORDERED] = 1;
    change.settings.values[TOPIC_PARTITIONS] = partitions;
    change.settings.values[TOPIC_DEDUPE_BY_KEY] = dedupes_by_key;
    return change;
}

TEST(an_annex_outlasts_other_changes_and_a_snapshot_until_an_empty_one_replaces_it)
{
    json_auto_t *annex = parse("{'tags':{'team':'depot','empty':''}}");
    json_auto_t *empty = json_object();
    struct catalog *catalog = catalog_create();
    struct catalog_change create = creation("parcels", PARCELS);
    create.topic.annex = annex;
    make(catalog, create);
    make(catalog, alteration(PARCELS, TOPIC_DELAY_MS, 5));

    struct catalog *copy = restored_copy(catalog);
    EXPECT(json_equal(catalog_find_id(copy, PARCELS)->annex, annex));
    make(copy, annexing(PARCELS, empty));
    EXPECT(catalog_find_id(copy, PARCELS)->annex == NULL);
    catalog_destroy(copy);
    catalog_destroy(catalog);
}

TEST(of_two_changes_from_one_revision_the_second_is_refused_whole)
{
    json_auto_t *first = parse("{'by':'first'}");
    json_auto_t *second = parse("{'by':'second'}");
    struct catalog *catalog = catalog_of_three();
    struct catalog_change change = alteration(PARCELS, TOPIC_DELAY_MS, 5);
    change.topic.annex = first;
    change.topic.base_revision = catalog_find_id(catalog, PARCELS)->revision;
    make(catalog, alteration(OTHER, TOPIC_DELAY_MS, 5));
    make(catalog, change);

    change.topic.annex = second;
    change.settings.values[TOPIC_DELAY_MS] = 6;
    expect_refusal(catalog, change, ERROR_CONFLICT, "changed meanwhile");
    change.topic.base_revision = catalog_find_id(catalog, PARCELS)->revision;
    make(catalog, change);
    EXPECT(json_equal(catalog_find_id(catalog, PARCELS)->annex, second));
    catalog_destroy(catalog);
}

TEST(an_annex_has_a_limit)
{
    json_auto_t *largest = annex_of_size(TOPIC_MAX_ANNEX_BYTES);
    json_auto_t *too_large = annex_of_size(TOPIC_MAX_ANNEX_BYTES + 1);
    struct catalog *catalog = catalog_of_three();
    make(catalog, annexing(PARCELS, largest));
    expect_refusal(catalog, annexing(PARCELS, too_large), ERROR_INVALID, "may take 131072 bytes");

    struct catalog_change create = creation("fourth", SPARE);
    create.topic.annex = too_large;
    expect_refusal(catalog, create, ERROR_INVALID, "may take 131072 bytes");
    catalog_destroy(catalog);
}

/* The catalog is filled directly, since entries of this size would take seconds. */
TEST(all_annexes_together_have_a_limit_that_a_delete_or_a_replacement_makes_room_in)
{
    json_auto_t *annex = annex_of_size(100);
    json_auto_t *larger = annex_of_size(101);
    struct catalog *catalog = catalog_of_three();
    catalog->annex_bytes = CATALOG_MAX_ANNEX_BYTES - 100;
    make(catalog, annexing(PARCELS, annex));
    make(catalog, annexing(PARCELS, annex));
    expect_refusal(catalog, annexing(PARCELS, larger), ERROR_INVALID, "all topics together");
    expect_refusal(catalog, annexing(OTHER, annex), ERROR_INVALID, "all topics together");

    make(catalog, action_on(PARCELS, CATALOG_DELETE_TOPIC));
    make(catalog, annexing(OTHER, annex));
    struct catalog *copy = restored_copy(catalog);
    EXPECT_EQUAL(copy->annex_bytes, 100);
    catalog_destroy(copy);
    catalog_destroy(catalog);
}

TEST(an_annex_that_no_node_could_read_back_is_never_proposed)
{
    json_auto_t *with_nul = json_pack("{ss%}", "a", "x\0y", (size_t)3);
    json_auto_t *list = json_array();
    struct catalog *catalog = catalog_of_three();
    struct catalog_change changes[] = {annexing(PARCELS, with_nul), annexing(PARCELS, list)};
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        struct error error = {0};
        EXPECT(!catalog_check(catalog, &changes[i], &error));
        EXPECT_EQUAL(error.code, ERROR_INVALID);
    }
    catalog_destroy(catalog);
}

TEST(only_a_case_sensitive_create_may_differ_from_another_name_in_case_alone)
{
    struct catalog *first = catalog_of_three();
    make(first, case_sensitive(creation("Parcels", SPARE)));
    make(first, case_sensitive(creation("PARCELS", SPARE + 1)));
    struct catalog *catalog = restored_copy(first);
    EXPECT_EQUAL(outcome(catalog, case_sensitive(creation("Parcels", SPARE + 2))),
                 ERROR_TOPIC_EXISTS);

    const uint64_t namesakes[] = {SPARE, PARCELS, SPARE + 1};
    for (size_t i = 0; i < G_N_ELEMENTS(namesakes); i++) {
        EXPECT_EQUAL(outcome(catalog, creation("pArcels", SPARE + 2)), ERROR_TOPIC_NAME_COLLISION);
        make(catalog, action_on(namesakes[i], CATALOG_DELETE_TOPIC));
    }
    make(catalog, creation("pArcels", SPARE + 2));
    catalog_destroy(catalog);
    catalog_destroy(first);
}

TEST(dead_letters_may_go_to_a_topic_whose_name_differs_only_in_case)
{
    struct catalog *catalog = catalog_of_three();
    make(catalog, case_sensitive(creation("Parcels", SPARE + 1)));
    make(catalog, with_retry(annexing(PARCELS, NULL), "{'dead_letter_topic':'Parcels'}"));
    catalog_destroy(restored_copy(catalog));
    catalog_destroy(catalog);
}

TEST(a_dead_letter_topic_that_is_named_by_id_is_neither_created_nor_taken_for_a_namesake)
{
    struct catalog *catalog = catalog_of_three();
    struct catalog_change change =
        with_retry(annexing(PARCELS, NULL), "{'dead_letter_topic':'other'}");
    change.topic.dead_letter_id = OTHER;
    make(catalog, action_on(OTHER, CATALOG_DELETE_TOPIC));
    expect_refusal(catalog, change, ERROR_INVALID, "has been deleted");
    make(catalog, creation("other", SPARE + 1));
    expect_refusal(catalog, change, ERROR_INVALID, "has been deleted");
    change.topic.dead_letter_id = SPARE + 1;
    make(catalog, change);
    catalog_destroy(catalog);
}

TEST(the_senders_to_a_topic_are_listed_without_named_consumers_but_counted_with_them)
{
    const char *to_third = "{'dead_letter_topic':'third'}";
    struct catalog *catalog = catalog_of_three();
    make(catalog, with_retry(annexing(PARCELS, NULL), to_third));
    make(catalog, consumer_change(CATALOG_CREATE_CONSUMER, PARCELS, "billing", 0, to_third));
    make(catalog, with_retry(annexing(OTHER, NULL), to_third));

    const struct catalog_topic *first = catalog_next_sender(catalog, THIRD, NULL);
    const struct catalog_topic *second = catalog_next_sender(catalog, THIRD, first);
    EXPECT_EQUAL(first->id, PARCELS);
    EXPECT_EQUAL(second->id, OTHER);
    EXPECT(catalog_next_sender(catalog, THIRD, second) == NULL);
    EXPECT_EQUAL(catalog_sender_count(catalog, THIRD), 3);
    catalog_destroy(catalog);
}

TEST(an_ordered_queue_of_several_partitions_always_dedupes_by_key)
{
    struct catalog *catalog = catalog_create();
    expect_refusal(catalog, queue_creation(2, false), ERROR_INVALID, "one partition");
    make(catalog, queue_creation(2, true));
    expect_refusal(catalog, alteration(PARCELS, TOPIC_DEDUPE_BY_KEY, 0), ERROR_INVALID,
                   "one partition");
    catalog_destroy(catalog);

    catalog = catalog_create();
    make(catalog, queue_creation(1, true));
    make(catalog, alteration(PARCELS, TOPIC_DEDUPE_BY_KEY, 0));
    catalog_destroy(catalog);
}
