#include "server/cluster_setup.h"
#include "server/settings_table.h"
#include "unit/test.h"

#include <unistd.h>

#define SECRET "0123456789abcdef"
#define WITH_SECRET CLUSTER_SECRET_VARIABLE "=" SECRET

struct outcome {
    struct settings *settings;
    struct cluster_setup setup;
    struct error error;
};

static void outcome_clear(struct outcome *outcome)
{
    cluster_setup_clear(&outcome->setup);
    settings_free(outcome->settings);
}

#define OUTCOME(name, flags, variable)                                                             \
    __attribute__((cleanup(outcome_clear))) struct outcome name = set_up(flags, variable)

static struct outcome set_up(const char *flags, const char *variable)
{
    struct outcome outcome = {0};
    g_auto(GStrv) arguments = NULL;
    EXPECT(g_shell_parse_argv(flags, NULL, &arguments, NULL));
    char *environment[] = {(char *)variable, NULL};
    outcome.settings = settings_load(arguments, environment, &outcome.error);
    if (outcome.settings != NULL)
        cluster_setup_init(&outcome.setup, outcome.settings, &outcome.error);
    return outcome;
}

static struct outcome set_up_with_secret_file(struct slice contents, const char *variable)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp("dray-secret-XXXXXX", &path, NULL));
    EXPECT(g_file_set_contents(path, contents.data, (gssize)contents.size, NULL));
    g_autofree char *flags = g_strconcat("--cluster-secret-file ", path, NULL);
    struct outcome outcome = set_up(flags, variable);
    unlink(path);
    return outcome;
}

TEST(a_list_to_join_may_have_spaces_and_lack_ports)
{
    OUTCOME(outcome, "--join 'dray-0.dray, 10.0.0.5:80,,[::1]:9,::1'", WITH_SECRET);
    g_autofree char *all = g_strjoinv(" ", outcome.setup.join);
    assert_string_equal(all, "dray-0.dray:7943 10.0.0.5:80 [::1]:9 [::1]:7943");
}

TEST(a_node_advertises_where_it_listens_unless_it_is_told_otherwise)
{
    OUTCOME(plain, "--addr 10.0.0.5", WITH_SECRET);
    assert_string_equal(plain.setup.options.advertised_host, "10.0.0.5");
    EXPECT_EQUAL(plain.setup.options.links.port, 7943);

    OUTCOME(apart, "--cluster-addr 10.0.0.6", WITH_SECRET);
    assert_string_equal(apart.setup.options.advertised_host, "10.0.0.6");

    OUTCOME(told, "--addr 0.0.0.0 --advertise north.internal:17943", WITH_SECRET);
    assert_string_equal(told.setup.options.links.host, "0.0.0.0");
    assert_string_equal(told.setup.options.advertised_host, "north.internal");
    EXPECT_EQUAL(told.setup.options.advertised_port, 17943);
}

TEST(only_a_member_with_no_name_of_its_own_leaves_that_to_the_cluster)
{
    OUTCOME(lone, "--dev", NULL);
    assert_string_equal(lone.setup.options.name, "dray-0");
    OUTCOME(named, "--node-id dray-0", WITH_SECRET);
    assert_string_equal(named.setup.options.name, "dray-0");
    OUTCOME(unnamed, "--dev", WITH_SECRET);
    EXPECT(unnamed.setup.options.name == NULL);
}

TEST(settings_that_no_cluster_could_work_with_are_refused)
{
    const char *const cases[][3] = {
        {"--join north", NULL, "needs a secret"},
        {"--cluster-ca ca.pem", NULL, "needs a secret"},
        {"--dev", PREVIOUS_SECRET_VARIABLE "=" SECRET, "needs a secret"},
        {"--dev", CLUSTER_SECRET_VARIABLE "= \n", "is blank"},
        {"--join http://north:7943", WITH_SECRET, "--join: \"http://north:7943\" is not a host"},
        {"--join north:70000", WITH_SECRET, "is not a host"},
        {"--join north:0", WITH_SECRET, "is not a host"},
        {"--join ,", WITH_SECRET, "names no node"},
        {"--advertise :7943", WITH_SECRET, "--advertise: "},
        {"--advertise 0.0.0.0", WITH_SECRET, "other nodes cannot dial 0.0.0.0"},
        {"--cluster-secret-file /missing", NULL, "secret file /missing: cannot open it"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        OUTCOME(outcome, cases[i][0], cases[i][1]);
        EXPECT_CONTAINS(outcome.error.message, cases[i][2]);
    }
}

TEST(a_secret_file_gives_the_same_secret_however_it_was_saved_and_it_is_never_shown)
{
    const struct slice files[] = {SLICE(SECRET), SLICE(SECRET "\n"),
                                  SLICE("\xef\xbb\xbf" SECRET "\r\n\r\n")};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        struct outcome outcome = set_up_with_secret_file(files[i], NULL);
        EXPECT_TEXT(outcome.setup.options.links.secret, SECRET);
        for (size_t row = 0; row < settings_count(); row++) {
            g_autofree char *shown = settings_show(outcome.settings, row);
            EXPECT(strstr(shown, SECRET) == NULL);
        }
        outcome_clear(&outcome);
    }
}

TEST(a_secret_file_that_is_empty_or_not_text_or_has_a_rival_is_refused)
{
    EXPECT_CONTAINS(set_up_with_secret_file(SLICE("\n"), NULL).error.message, "it is empty");
    EXPECT_CONTAINS(set_up_with_secret_file(SLICE("\xff\xfez\0"), NULL).error.message, "UTF-8");
    EXPECT_CONTAINS(set_up_with_secret_file(SLICE(SECRET), WITH_SECRET).error.message, "only one");
}
