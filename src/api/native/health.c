/* health.c: the probes of supervisors and load balancers. */
#include "api/native/routes.h"

static const struct error shutting_down = {ERROR_UNAVAILABLE, "the node is shutting down"};

static void answer_probe(struct call *call, struct slice healthy_answer)
{
    if (call->api->is_shutting_down) {
        call_fail(call, &shutting_down);
        return;
    }
    buffer_append(&call->request->answer, healthy_answer);
    call_answer_json(call, HTTP_STATUS_OK);
}

static void run_liveness(struct call *call)
{
    answer_probe(call, SLICE("{\"status\":\"ok\"}"));
}

static void run_readiness(struct call *call)
{
    if (call->api->is_shutting_down || call_require_ready(call))
        answer_probe(call, SLICE("{\"status\":\"ready\"}"));
}

const struct operation liveness_operation = {.run = run_liveness};
const struct operation readiness_operation = {.run = run_readiness};
