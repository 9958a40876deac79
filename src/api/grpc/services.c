#include "api/grpc/services.h"

const struct grpc_service *const grpc_services[] = {
    &deckard_service,
    &health_service,
    &reflection_service,
    &old_reflection_service,
};

const size_t grpc_service_count = G_N_ELEMENTS(grpc_services);
