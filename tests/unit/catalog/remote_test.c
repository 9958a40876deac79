#include "unit/catalog/fixture.h"

#include <glib.h>

enum {
    STUB = 77,
};

static struct catalog_change remote_change(enum catalog_action action, const char *name,
                                           uint64_t revision)
{
    return (struct catalog_change){
        .action = action,
        .remote.remote = {.id = 5,
                          .name = name,
                          .url = "https://west.example",
                          .username = "copier",
                          .limits = remote_default_limits(),
                          .password = {"sealed", "fingerprint", "key", 1},
                          .revision = revision},
    };
}

static struct catalog_change attachment(const char *name, uint64_t id, const char *topic)
{
    return (struct catalog_change){
        .action = CATALOG_ATTACH_REMOTE,
        .topic_id = PARCELS,
        .spare_id = id,
        .link.other_name = slice_of_string(name),
        .remote.link = {.remote = "west", .topic = topic, .target_id = "", .lanes = 2},
    };
}

static struct catalog_change skip_of(uint64_t offset)
{
    struct catalog_change change = link_change(CATALOG_SKIP_RECORD, PARCELS, STUB);
    change.remote.partition = 1;
    change.remote.offset = offset;
    return change;
}

static struct catalog *linked_catalog(void)
{
    struct catalog *catalog = catalog_of_three();
    make(catalog, remote_change(CATALOG_CREATE_REMOTE, "west", 0));
    make(catalog, attachment("copy", STUB, "parcels"));
    return catalog;
}

TEST(a_change_to_a_remote_must_be_made_from_its_present_revision)
{
    struct catalog *catalog = linked_catalog();
    EXPECT_EQUAL(catalog_level_in_use(catalog), REMOTE_LEVEL);
    expect_refusal(catalog, remote_change(CATALOG_CREATE_REMOTE, "west", 0), ERROR_CONFLICT,
                   "already exists");
    make(catalog, remote_change(CATALOG_ALTER_REMOTE, "west", 1));
    expect_refusal(catalog, remote_change(CATALOG_RESEAL_REMOTE, "west", 1), ERROR_CONFLICT,
                   "try again");
    struct catalog_change namesake = remote_change(CATALOG_ALTER_REMOTE, "west", 2);
    namesake.remote.remote.id++;
    expect_refusal(catalog, namesake, ERROR_NOT_FOUND, "remote not found");
    catalog_destroy(catalog);
}

TEST(remotes_and_links_have_their_limits)
{
    struct catalog *catalog = linked_catalog();
    for (uint64_t i = 1; i < CATALOG_MAX_REMOTES; i++) {
        g_autofree char *name = g_strdup_printf("r%d", (int)i);
        make(catalog, remote_change(CATALOG_CREATE_REMOTE, name, 0));
        if (i < REMOTE_MAX_LINKS)
            make(catalog, attachment(name, STUB + i, name));
    }
    expect_refusal(catalog, remote_change(CATALOG_CREATE_REMOTE, "more", 0), ERROR_CONFLICT,
                   "64 remotes");
    expect_refusal(catalog, attachment("more", SPARE, "more"), ERROR_CONFLICT, "16 remote");
    catalog_destroy(catalog);
}

TEST(a_link_needs_a_new_name_its_own_target_and_a_day_of_retention)
{
    struct catalog *catalog = linked_catalog();
    expect_refusal(catalog, attachment("other", SPARE, "t"), ERROR_TOPIC_EXISTS, "already exists");
    expect_refusal(catalog, attachment("new", SPARE, "parcels"), ERROR_CONFLICT, "already copies");
    expect_refusal(catalog, alteration(PARCELS, TOPIC_RETENTION_MS, DAY_MS - 1), ERROR_CONFLICT,
                   "24 h");
    expect_refusal(catalog, alteration(PARCELS, TOPIC_MAX_AGE_MS, DAY_MS - 1), ERROR_CONFLICT,
                   "a max_age_ms of at least");
    make(catalog, alteration(PARCELS, TOPIC_RETENTION_MS, 0));

    make(catalog, alteration(OTHER, TOPIC_RETENTION_MS, HOUR_MS));
    struct catalog_change brief = attachment("new", SPARE, "t");
    brief.topic_id = OTHER;
    expect_refusal(catalog, brief, ERROR_CONFLICT, "24 h");
    make(catalog, alteration(OTHER, TOPIC_RETENTION_MS, 0));
    make(catalog, alteration(OTHER, TOPIC_MAX_AGE_MS, HOUR_MS));
    expect_refusal(catalog, brief, ERROR_CONFLICT, "a max_age_ms of at least");
    catalog_destroy(catalog);
}

TEST(a_resume_cannot_accept_a_topic_that_another_link_copies_to)
{
    struct catalog *catalog = linked_catalog();
    make(catalog, remote_change(CATALOG_CREATE_REMOTE, "alias", 0));
    struct catalog_change other = attachment("later", STUB + 1, "parcels");
    other.remote.link.remote = "alias";
    other.remote.link.target_id = "taken";
    make(catalog, other);

    struct catalog_change resume = link_change(CATALOG_RESUME_LINK, PARCELS, STUB);
    resume.remote.link.target_id = "taken";
    expect_refusal(catalog, resume, ERROR_CONFLICT, "already copies");
    resume.remote.link.target_id = "free";
    make(catalog, resume);
    catalog_destroy(catalog);
}

TEST(nothing_but_a_delete_touches_a_stub)
{
    struct catalog *catalog = linked_catalog();
    const struct catalog_change changes[] = {
        alteration(STUB, TOPIC_PARTITIONS, 3),
        action_on(STUB, CATALOG_PURGE_TOPIC),
        link_change(CATALOG_ATTACH_CHILD, STUB, OTHER),
        link_change(CATALOG_ATTACH_CHILD, OTHER, STUB),
        with_retry(action_on(OTHER, CATALOG_ALTER_TOPIC), "{'dead_letter_topic':'copy'}"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        expect_refusal(catalog, changes[i], ERROR_CONFLICT, "is a remote child");
    catalog_destroy(catalog);
}

TEST(a_stub_goes_with_its_link_and_with_its_parent)
{
    const struct catalog_change changes[] = {
        link_change(CATALOG_DETACH_CHILD, PARCELS, STUB),
        action_on(STUB, CATALOG_DELETE_TOPIC),
        link_change(CATALOG_DELETE_TOPIC, PARCELS, STUB),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        struct catalog *catalog = linked_catalog();
        expect_refusal(catalog, remote_change(CATALOG_DELETE_REMOTE, "west", 0), ERROR_CONFLICT,
                       "force");
        make(catalog, changes[i]);
        EXPECT(catalog_find(catalog, SLICE("copy")) == NULL);
        EXPECT(catalog_next_stub(catalog, 0) == NULL);
        make(catalog, remote_change(CATALOG_DELETE_REMOTE, "west", 0));
        catalog_destroy(catalog);
    }
}

TEST(a_parent_is_not_deleted_with_a_link_that_the_proposer_had_not_heard_of)
{
    struct catalog *catalog = linked_catalog();
    expect_refusal(catalog, action_on(PARCELS, CATALOG_DELETE_TOPIC), ERROR_CONFLICT, "try again");
    make(catalog, attachment("later", STUB + 1, "later"));
    expect_refusal(catalog, link_change(CATALOG_DELETE_TOPIC, PARCELS, STUB), ERROR_CONFLICT,
                   "try again");
    make(catalog, link_change(CATALOG_DELETE_TOPIC, PARCELS, STUB + 1));
    EXPECT(catalog_next_stub(catalog, 0) == NULL);
    catalog_destroy(catalog);
}

TEST(a_partition_remembers_its_last_skips_in_order)
{
    struct catalog *catalog = linked_catalog();
    const struct remote_link *link = &catalog_find_id(catalog, STUB)->link.remote;
    make(catalog, skip_of(9));
    make(catalog, skip_of(3));
    make(catalog, skip_of(3));
    EXPECT_EQUAL(json_array_size(remote_link_skips(link, 1)), 2);
    for (uint64_t offset = 0; offset < 12; offset++)
        EXPECT_EQUAL(remote_link_is_skipping(link, 1, offset), offset == 3 || offset == 9);
    EXPECT(!remote_link_is_skipping(link, 0, 3));

    json_auto_t *full = json_pack("{s[]}", "1");
    for (json_int_t i = 1; i <= REMOTE_MAX_SKIPS; i++)
        json_array_append_new(json_object_get(full, "1"), json_integer(3 * i));
    struct catalog_change again = attachment("copy", STUB, "parcels");
    again.remote.link.skips = full;
    make(catalog, action_on(STUB, CATALOG_DELETE_TOPIC));
    make(catalog, again);
    make(catalog, skip_of(100000));
    link = &catalog_find_id(catalog, STUB)->link.remote;
    EXPECT_EQUAL(json_array_size(remote_link_skips(link, 1)), REMOTE_MAX_SKIPS);
    EXPECT(!remote_link_is_skipping(link, 1, 3) && remote_link_is_skipping(link, 1, 9));
    catalog_destroy(catalog);
}

TEST(a_snapshot_keeps_remotes_and_even_the_links_of_a_deleted_one)
{
    struct catalog *catalog = linked_catalog();
    struct catalog_change pause = link_change(CATALOG_PAUSE_LINK, PARCELS, STUB);
    pause.remote.link.pause_reason = "why not";
    struct catalog_change forced = remote_change(CATALOG_DELETE_REMOTE, "west", 0);
    forced.remote.is_forced = true;
    make(catalog, pause);
    make(catalog, skip_of(4));
    make(catalog, remote_change(CATALOG_CREATE_REMOTE, "east", 0));
    make(catalog, forced);

    struct catalog *copy = restored_copy(catalog);
    g_autofree char *before = contents_of(catalog);
    g_autofree char *after = contents_of(copy);
    EXPECT_TEXT(slice_of_string(after), before);
    catalog_destroy(catalog);

    struct catalog_topic stub = catalog_topic_copy(catalog_next_stub_of(copy, PARCELS, NULL));
    EXPECT_TEXT(slice_of_string(catalog_find_remote(copy, SLICE("east"))->password.text), "sealed");
    EXPECT_EQUAL(catalog_level_in_use(copy), REMOTE_LEVEL);
    catalog_destroy(copy);
    EXPECT_EQUAL(topic_partition_count(&stub), 0);
    EXPECT(stub.link.remote.is_paused && remote_link_is_skipping(&stub.link.remote, 1, 4));
    EXPECT_TEXT(slice_of_string(stub.link.remote.pause_reason), "why not");
    catalog_topic_clear(&stub);
}
