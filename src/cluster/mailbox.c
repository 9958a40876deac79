#include "cluster/mailbox.h"

#include "base/list.h"

#include <unistd.h>

struct envelope {
    struct letter letter;
    struct error *error;
    void *bytes;
};

static void free_envelope(struct envelope *envelope)
{
    g_free(envelope->error);
    g_free(envelope->bytes);
    g_free(envelope);
}

static void on_bell(uv_async_t *bell)
{
    struct mailbox *mailbox = CONTAINER_OF(bell, struct mailbox, bell);

    /* Only those that are here now: an answer to one of them belongs to a later turn. */
    int left = g_async_queue_length(mailbox->letters);
    for (; left > 0 && mailbox->read != NULL; left--) {
        struct envelope *envelope = g_async_queue_pop(mailbox->letters);
        mailbox->read(mailbox, &envelope->letter);
        free_envelope(envelope);
    }
}

void mailbox_init(struct mailbox *mailbox, uv_loop_t *loop)
{
    /* A loop gets what its async handles need when it is made, so this cannot fail. */
    int status = uv_async_init(loop, &mailbox->bell, on_bell);
    ASSERT(status == 0);
    mailbox->letters = g_async_queue_new();
}

void mailbox_start(struct mailbox *mailbox,
                   void (*read)(struct mailbox *mailbox, const struct letter *letter))
{
    mailbox->read = read;
    uv_async_send(&mailbox->bell);
}

void mailbox_pause(struct mailbox *mailbox)
{
    mailbox->read = NULL;
}

void mailbox_post(struct mailbox *mailbox, struct letter letter)
{
    struct envelope *envelope = g_new(struct envelope, 1);
    envelope->error = g_memdup2(letter.error, sizeof *letter.error);
    envelope->bytes = g_memdup2(letter.bytes.data, letter.bytes.size);
    envelope->letter = letter;
    envelope->letter.error = envelope->error;
    envelope->letter.bytes.data = envelope->bytes;

    /* Ring under the lock, or the reader could act on LETTER_STOP and close the bell meanwhile. */
    g_async_queue_lock(mailbox->letters);
    g_async_queue_push_unlocked(mailbox->letters, envelope);
    uv_async_send(&mailbox->bell);
    g_async_queue_unlock(mailbox->letters);
}

void mailbox_free(struct mailbox *mailbox)
{
    for (struct envelope *envelope; (envelope = g_async_queue_try_pop(mailbox->letters)) != NULL;) {
        const struct letter *letter = &envelope->letter;
        if ((letter->kind == LETTER_ACCEPTED || letter->kind == LETTER_DIALLED) &&
            letter->socket >= 0)
            close(letter->socket);
        free_envelope(envelope);
    }
    g_async_queue_unref(mailbox->letters);
}
