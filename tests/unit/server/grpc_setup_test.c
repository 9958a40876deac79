#include "server/grpc_setup.h"
#include "server/settings_table.h"
#include "unit/test.h"

static void ignore_stop(G_GNUC_UNUSED void *context)
{
}

/* Whether a node with that flag, or none, starts although its gRPC port is taken. */
static bool starts_on_a_taken_port(const char *flag)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    struct logger logger = {0};
    struct runtime runtime = {.logger = &logger};
    struct error error = {0};
    struct settings *settings = settings_load((char *[]){(char *)flag, NULL}, NULL, &error);
    struct http_server_options options = {
        .loop = &loop,
        .logger = &logger,
        .host = settings->addr,
        .limits = settings->http,
    };
    struct http_server *http = http_server_open(&options, &error);
    settings->grpc_port = http_server_port(http);

    struct grpc_server *grpc = NULL;
    bool starts = grpc_setup_open(settings, &runtime, http, &grpc, &error);
    EXPECT(grpc == NULL);

    http_server_stop(http, ignore_stop, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    http_server_close(http);
    uv_loop_close(&loop);
    settings_free(settings);
    return starts;
}

TEST(a_taken_grpc_port_stops_the_start_only_if_the_address_was_chosen)
{
    EXPECT(starts_on_a_taken_port(NULL));
    EXPECT(starts_on_a_taken_port("--grpc-addr=off"));
    EXPECT(!starts_on_a_taken_port("--grpc-addr=127.0.0.1"));
    EXPECT(!starts_on_a_taken_port("--grpc-port=1"));
}
