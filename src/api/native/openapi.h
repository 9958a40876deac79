/* openapi.h: the description of this API, which the build joins from the files in openapi/. */
#pragma once

#include "base/slice.h"

/* OpenAPI 3.1, as JSON. It lasts as long as the process. */
struct slice openapi_document(void);
