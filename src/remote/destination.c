#include "remote/destination.h"

#include <glib.h>

struct destination *destination_open(const struct keyring *keyring,
                                     const struct catalog_remote *remote)
{
    struct destination *destination = g_rc_box_new0(struct destination);
    destination->remote = catalog_remote_copy(remote);
    if (keyring_open(keyring, remote, &destination->password))
        return destination;
    destination_unref(destination);
    return NULL;
}

struct destination *destination_ref(struct destination *destination)
{
    return g_rc_box_acquire(destination);
}

static void clear(void *box)
{
    struct destination *destination = box;
    catalog_remote_clear(&destination->remote);
    password_wipe(&destination->password);
}

void destination_unref(struct destination *destination)
{
    if (destination != NULL)
        g_rc_box_release_full(destination, clear);
}
