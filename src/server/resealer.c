/* A pass goes through the users in order, and proposes one key at a time. */
#include "server/resealer.h"

#include <inttypes.h>

#define PASS_INTERVAL_MS SECOND_MS

struct resealer {
    struct resealer_options options;
    struct timer timer;
    struct vault_job removal;
    uint64_t passed_revision; /* the catalog's, at the start of the last whole pass */
    bool has_tried;
    bool is_stopping;

    /* Of the pass under way. */
    uint64_t revision;
    char passed_user[USER_MAX_NAME_BYTES + 1];
    uint64_t resealed;
    uint64_t unreadable;
    struct access_key key;
    struct command command;
};

static const struct catalog *catalog_of(const struct resealer *self)
{
    return broker_catalog(self->options.broker);
}

static void end_pass(struct resealer *self, const struct error *failure)
{
    const struct resealer_options *options = &self->options;
    if (self->is_stopping)
        return;
    if (failure != NULL)
        log_write(options->runtime->logger, LOG_WARN,
                  "resealing access keys is unfinished, and is tried again: %s", failure->message);
    else
        self->passed_revision = self->revision;
    if (failure != NULL || options->is_rotating)
        timer_start(options->runtime, &self->timer, PASS_INTERVAL_MS);
    if (!self->has_tried) {
        self->has_tried = true;
        options->tried(options->context);
    }
}

static void on_file_removed(struct vault_job *job, const struct error *failure)
{
    end_pass(CONTAINER_OF(job, struct resealer, removal), failure);
}

static void conclude(struct resealer *self)
{
    const struct resealer_options *options = &self->options;
    if (self->resealed > 0)
        log_write(options->runtime->logger, LOG_INFO, "resealed access keys: %" PRIu64,
                  self->resealed);
    if (self->unreadable > 0 && !self->has_tried)
        log_write(options->runtime->logger, LOG_ERROR,
                  "access keys that cannot be used, since they are sealed with a cluster secret or "
                  "a file " KEY_VAULT_FILE " that this node lacks: %" PRIu64
                  "; give it that, or replace them",
                  self->unreadable);
    if (key_vault_has_spare_file(options->vault))
        key_vault_update_file(options->vault, options->runtime, &self->removal);
    else
        end_pass(self, NULL);
}

static void continue_pass(struct resealer *self);

static void on_resealed(struct command *command)
{
    struct resealer *self = CONTAINER_OF(command, struct resealer, command);
    struct error error = command->error;
    command_clear(command);
    self->resealed += error.code == ERROR_NONE;
    bool is_gone = error.code == ERROR_NOT_FOUND || error.code == ERROR_USER_NOT_FOUND;
    if ((error.code == ERROR_NONE || is_gone) && !self->is_stopping)
        continue_pass(self);
    else
        end_pass(self, &error);
}

static void propose(struct resealer *self, uint64_t user_id)
{
    self->command = (struct command){.kind = COMMAND_ADMINISTER, .done = on_resealed};
    self->command.administer.change = (struct catalog_change){
        .action = CATALOG_RESEAL_ACCESS_KEY,
        .user = {.id = user_id,
                 .key_id = slice_of_string(self->key.id),
                 .sealed_key = self->key.sealed},
    };
    broker_submit(self->options.broker, &self->command);
}

/* False if it has proposed one, and must come back to this user. */
static bool pass_user(struct resealer *self, const struct catalog_user *user)
{
    uint64_t unreadable = 0;
    for (uint32_t i = 0; i < user->key_count; i++) {
        self->key = user->keys[i];
        enum key_standing standing = key_vault_reseal(self->options.vault, user->id, &self->key);
        if (standing == KEY_RESEALED) {
            propose(self, user->id);
            return false;
        }
        unreadable += standing == KEY_UNREADABLE;
    }
    self->unreadable += unreadable;
    g_strlcpy(self->passed_user, user->name, sizeof self->passed_user);
    return true;
}

static void continue_pass(struct resealer *self)
{
    const struct catalog_user *user;
    do
        user = catalog_next_user(catalog_of(self), slice_of_string(self->passed_user));
    while (user != NULL && pass_user(self, user));
    if (user == NULL)
        conclude(self);
}

static void on_timer(struct timer *timer)
{
    struct resealer *self = CONTAINER_OF(timer, struct resealer, timer);
    self->revision = catalog_revision(catalog_of(self));
    self->passed_user[0] = '\0';
    self->resealed = 0;
    self->unreadable = 0;
    if (self->revision == self->passed_revision)
        end_pass(self, NULL);
    else
        continue_pass(self);
}

struct resealer *resealer_start(const struct resealer_options *options)
{
    struct resealer *self = g_new0(struct resealer, 1);
    self->options = *options;
    self->timer.fire = on_timer;
    self->removal.done = on_file_removed;
    self->passed_revision = UINT64_MAX; /* none yet */
    timer_start(options->runtime, &self->timer, 0);
    return self;
}

void resealer_stop(struct resealer *resealer)
{
    if (resealer == NULL)
        return;
    resealer->is_stopping = true;
    timer_stop(resealer->options.runtime, &resealer->timer);
}

void resealer_destroy(struct resealer *resealer)
{
    g_free(resealer);
}
