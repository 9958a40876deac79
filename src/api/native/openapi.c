#include "api/native/openapi.h"

#include "api/native/routes.h"

static const unsigned char document[] = {
#include <openapi.inc>
};

struct slice openapi_document(void)
{
    return slice_of(document, sizeof document);
}

static void run(struct call *call)
{
    buffer_append(&call->request->answer, openapi_document());
    call_answer_json(call, HTTP_STATUS_OK);
}

const struct operation openapi_operation = {.run = run};
