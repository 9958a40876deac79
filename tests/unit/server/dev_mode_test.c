#include "server/dev_mode.h"
#include "unit/test.h"

#include <glib.h>

static bool allows(const char *host)
{
    struct error error = {0};
    char *arguments[] = {"--dev", "--addr", (char *)host, NULL};
    struct settings *settings = settings_load(arguments, NULL, &error);
    bool allowed = dev_mode_check(settings, &error);
    settings_free(settings);
    return allowed;
}

TEST(dev_mode_allows_loopback_hosts_and_no_others)
{
    const char *const local[] = {"127.0.0.1", "127.8.9.1", "::1", "0:0:0:0:0:0:0:1", "LocalHost"};
    const char *const others[] = {
        "0.0.0.0", "::", "0", "1.0.0.127", "128.0.0.1", "127.0.0.1.invalid", "localhost.invalid",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        EXPECT(allows(local[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        EXPECT(!allows(others[i]));
}
