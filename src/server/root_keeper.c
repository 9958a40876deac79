/* A check has three steps: a job finds the hash that root should have, a command sets it, and a
 * job removes the files that are then spent. After a crash, the next start repeats what is left. */
#include "server/root_keeper.h"

#include "auth/password.h"
#include "server/root_password.h"

#define AWAIT_ROOT_MS UINT64_C(100)

struct root_keeper {
    struct root_keeper_options options;
    struct timer awaiting_root;
    bool has_said_it_waits;
    bool is_checking;
    bool must_check_again;
    bool is_stopping;

    /* Of the check under way. */
    struct job job;
    struct command command;
    bool needs_root;
    bool is_generated;
    char *hash;
    struct error error;
};

static struct root_keeper *keeper_of(struct job *job)
{
    return CONTAINER_OF(job, struct root_keeper, job);
}

static const struct catalog_user *find_root(const struct root_keeper *keeper)
{
    return catalog_find_user(broker_catalog(keeper->options.broker), SLICE(ROOT_USER_NAME));
}

static void on_awaited(struct timer *timer)
{
    root_keeper_check(CONTAINER_OF(timer, struct root_keeper, awaiting_root));
}

static void await_root(struct root_keeper *keeper)
{
    struct runtime *runtime = keeper->options.runtime;
    if (!keeper->has_said_it_waits)
        log_write(runtime->logger, LOG_INFO,
                  "waiting for the cluster's first node to create the user " ROOT_USER_NAME
                  "; if that one runs with --dev, it never will");
    keeper->has_said_it_waits = true;
    timer_start(runtime, &keeper->awaiting_root, AWAIT_ROOT_MS);
}

static void finish(struct root_keeper *keeper)
{
    const struct root_keeper_options *options = &keeper->options;
    g_clear_pointer(&keeper->hash, g_free);
    keeper->is_checking = false;
    if (keeper->is_stopping)
        return;

    bool lacks_root = options->is_secured && find_root(keeper) == NULL;
    if (lacks_root && !options->is_founder && keeper->error.code == ERROR_NONE) {
        await_root(keeper);
        return;
    }
    if (lacks_root) {
        error_prefix(&keeper->error, "creating the user " ROOT_USER_NAME);
        options->checked(options->context, &keeper->error);
        return;
    }
    if (keeper->error.code != ERROR_NONE)
        log_write(options->runtime->logger, LOG_ERROR,
                  "the reset of " ROOT_USER_NAME "'s password is unfinished, and is tried again at "
                  "the next SIGHUP or start: %s",
                  keeper->error.message);
    options->checked(options->context, NULL);
    if (keeper->must_check_again)
        root_keeper_check(keeper);
}

static void clear_files(struct job *job)
{
    struct root_keeper *keeper = keeper_of(job);
    root_password_clear_files(keeper->options.data_dir, &keeper->error);
}

static void on_files_cleared(struct job *job)
{
    finish(keeper_of(job));
}

static void begin_clearing(struct root_keeper *keeper)
{
    keeper->job = (struct job){clear_files, on_files_cleared};
    runtime_submit(keeper->options.runtime, &keeper->job, LANE_POOL);
}

static void on_hash_set(struct command *command)
{
    struct root_keeper *keeper = CONTAINER_OF(command, struct root_keeper, command);
    const struct logger *logger = keeper->options.runtime->logger;
    bool is_new = command->administer.change.action == CATALOG_CREATE_USER;
    keeper->error = command->error;
    command_clear(command);

    if (keeper->error.code != ERROR_NONE) {
        finish(keeper);
    } else if (keeper->is_generated) {
        g_autofree char *folder = g_canonicalize_filename(keeper->options.data_dir, NULL);
        log_write(logger, LOG_INFO,
                  "created the user " ROOT_USER_NAME "; its password is in %s/" ROOT_PASSWORD_FILE,
                  folder);
        finish(keeper);
    } else {
        log_write(logger, LOG_INFO, "%s the user " ROOT_USER_NAME,
                  is_new ? "created" : "reset the password of");
        begin_clearing(keeper);
    }
}

static char *hash_first_password(struct root_keeper *keeper)
{
    const char *given = keeper->options.first_password;
    keeper->is_generated = given == NULL;
    g_autofree char *password =
        given != NULL ? g_strdup(given)
                      : root_password_keep_generated(keeper->options.data_dir, &keeper->error);
    const char *source = given != NULL ? ROOT_PASSWORD_VARIABLE : ROOT_PASSWORD_FILE;
    if (password == NULL || !password_check_form(slice_of_string(password), source, &keeper->error))
        return NULL;
    return password_hash(slice_of_string(password), &keeper->error);
}

static void find_hash(struct job *job)
{
    struct root_keeper *keeper = keeper_of(job);
    if (root_password_take_reset(keeper->options.data_dir, &keeper->hash, &keeper->error) &&
        keeper->hash == NULL && keeper->needs_root)
        keeper->hash = hash_first_password(keeper);
}

static void on_hash_found(struct job *job)
{
    struct root_keeper *keeper = keeper_of(job);
    if (keeper->hash == NULL || keeper->is_stopping) {
        finish(keeper);
        return;
    }
    const struct catalog_user *root = find_root(keeper);
    if (root != NULL && g_str_equal(root->password_hash, keeper->hash)) {
        begin_clearing(keeper);
        return;
    }
    keeper->command = (struct command){.kind = COMMAND_ADMINISTER, .done = on_hash_set};
    keeper->command.administer.change = (struct catalog_change){
        .action = root == NULL ? CATALOG_CREATE_USER : CATALOG_SET_PASSWORD,
        .user = {.name = SLICE(ROOT_USER_NAME), .password_hash = keeper->hash},
    };
    broker_submit(keeper->options.broker, &keeper->command);
}

struct root_keeper *root_keeper_create(const struct root_keeper_options *options)
{
    struct root_keeper *keeper = g_new0(struct root_keeper, 1);
    keeper->options = *options;
    keeper->awaiting_root.fire = on_awaited;
    return keeper;
}

void root_keeper_check(struct root_keeper *keeper)
{
    keeper->must_check_again = keeper->is_checking;
    if (keeper->is_checking || keeper->is_stopping)
        return;
    keeper->is_checking = true;
    keeper->needs_root =
        keeper->options.is_secured && keeper->options.is_founder && find_root(keeper) == NULL;
    keeper->is_generated = false;
    keeper->error.code = ERROR_NONE;
    keeper->job = (struct job){find_hash, on_hash_found};
    runtime_submit(keeper->options.runtime, &keeper->job, LANE_POOL);
}

void root_keeper_stop(struct root_keeper *keeper)
{
    if (keeper == NULL)
        return;
    keeper->is_stopping = true;
    timer_stop(keeper->options.runtime, &keeper->awaiting_root);
}

void root_keeper_destroy(struct root_keeper *keeper)
{
    ASSERT(keeper == NULL || !keeper->is_checking);
    g_free(keeper);
}
