#include "unit/cluster/link_actor.h"

static struct rig_node *start_with(struct rig *rig, uint64_t id, const struct identity *identity,
                                   const char *ca_file)
{
    return RIG_START(rig, .id = id, .certificate_file = identity->certificate_file,
                     .key_file = identity->key_file, .ca_file = ca_file);
}

static void expect_certificate_refused(struct rig_node *from, struct rig_node *to)
{
    uint64_t from_before = rig_refusals(from);
    uint64_t to_before = rig_refusals(to);
    rig_aim(from, to);
    RIG_AWAIT(from->rig, rig_refusals(from) > from_before && rig_refusals(to) > to_before);
    EXPECT_CONTAINS(rig_log(from), "a certificate from a CA that the other trusts");
    EXPECT_CONTAINS(rig_log(to), "a certificate from a CA that the other trusts");
    EXPECT(!links_is_up(from->links, to->id));
    links_set_members(from->links, NULL, 0, NULL, 0);
}

static void expect_days_left(uint64_t expires_at_ms, uint64_t days)
{
    uint64_t expected_ms = (uint64_t)g_get_real_time() / 1000 + days * DAY_MS;
    assert_in_range(expires_at_ms, expected_ms - HOUR_MS, expected_ms + HOUR_MS);
}

TEST(without_a_ca_an_expired_certificate_links_and_our_own_never_expires)
{
    RIG(rig);
    struct rig_node *node = RIG_START(&rig, .id = 1);
    IDENTITY(expired, .name = "old", .age_days = 4000);
    ACTOR called = actor_be_dialled(node, expired);
    actor_greet(&called, actor_prove(&called, actor_hello(node)));
    RIG_AWAIT(&rig, strstr(rig_log(node), "is up") != NULL);

    ACTOR caller = actor_dial(node);
    struct tm end;
    EXPECT(ASN1_TIME_to_tm(X509_get0_notAfter(SSL_get0_peer_certificate(caller.ssl)), &end));
    EXPECT_EQUAL(end.tm_year + 1900, 9999);
    EXPECT_EQUAL(links_statistics(node->links).certificate_expires_at_ms, 0);
}

TEST(with_a_ca_the_secret_alone_is_not_enough_at_either_end_nor_is_a_certificate)
{
    IDENTITY(authority, .name = "authority", .is_authority = true);
    IDENTITY(certified, .name = "node", .issuer = authority);
    RIG(rig);
    struct rig_node *strict = start_with(&rig, 1, certified, authority->certificate_file);
    struct rig_node *plain = RIG_START(&rig, .id = 2);
    expect_certificate_refused(plain, strict);
    expect_certificate_refused(strict, RIG_START(&rig, .id = 2));

    struct rig_node *guesser =
        RIG_START(&rig, .id = 3, .secret = "not the secret of the others",
                  .certificate_file = certified->certificate_file, .key_file = certified->key_file,
                  .ca_file = authority->certificate_file);
    rig_aim(guesser, strict);
    RIG_AWAIT(&rig, strstr(rig_log(strict), "wrong secret") != NULL);
    rig_link(start_with(&rig, 3, certified, authority->certificate_file), strict);

    EXPECT_CONTAINS(RIG_START(&rig, .id = 2, .ca_file = "ca.pem")->failure.message, "all three");
}

TEST(a_ca_is_replaced_by_reloading_while_links_stay_up)
{
    IDENTITY(old_ca, .name = "old", .is_authority = true, .age_days = 8);
    IDENTITY(new_ca, .name = "new", .is_authority = true);
    IDENTITY(of_old, .name = "node", .issuer = old_ca, .age_days = 7);
    IDENTITY(of_new, .name = "node", .issuer = new_ca, .age_days = 1);
    IDENTITY(own, .name = "node", .issuer = old_ca, .age_days = 7);
    IDENTITY(both, .name = "only its file is used");
    IDENTITY(trusted, .name = "only its file is used");
    file_copy(both->certificate_file, old_ca->certificate_file);
    file_append(both->certificate_file, new_ca->certificate_file);
    file_copy(trusted->certificate_file, old_ca->certificate_file);

    RIG(rig);
    struct rig_node *node = start_with(&rig, 1, own, trusted->certificate_file);
    struct rig_node *steady = start_with(&rig, 2, of_old, old_ca->certificate_file);
    rig_link(steady, node);
    expect_days_left(links_statistics(node->links).certificate_expires_at_ms, 3);
    expect_days_left(links_statistics(node->links).ca_expires_at_ms, 2);
    expect_certificate_refused(start_with(&rig, 3, of_new, both->certificate_file), node);

    struct error error;
    file_copy(trusted->certificate_file, both->certificate_file);
    EXPECT(links_reload(node->links, &error));
    expect_days_left(links_statistics(node->links).ca_expires_at_ms, 10);
    file_copy(own->certificate_file, of_new->certificate_file);
    EXPECT(!links_reload(node->links, &error));
    EXPECT_CONTAINS(error.message, "does not match");
    rig_link(start_with(&rig, 3, of_new, both->certificate_file), node);
    rig_link(start_with(&rig, 4, of_old, old_ca->certificate_file), node);

    file_copy(own->key_file, of_new->key_file);
    file_copy(trusted->certificate_file, new_ca->certificate_file);
    EXPECT(links_reload(node->links, &error));
    expect_days_left(links_statistics(node->links).certificate_expires_at_ms, 9);
    rig_link(start_with(&rig, 3, of_new, new_ca->certificate_file), node);
    expect_certificate_refused(start_with(&rig, 4, of_old, both->certificate_file), node);
    EXPECT(rig_are_linked(steady, node));
    EXPECT_EQUAL(steady->ears[CHANNEL_BROKER].links_total, 1);
}
