/* services.h: every gRPC service that a node has. */
#pragma once

#include "api/grpc/service.h"

extern const struct grpc_service *const grpc_services[];
extern const size_t grpc_service_count;

extern const struct grpc_service deckard_service;
extern const struct grpc_service health_service;
extern const struct grpc_service reflection_service;
extern const struct grpc_service old_reflection_service;

struct grpc_server;

/* Tells those who watch the node's health, if it has changed. */
void health_tell_watchers(struct grpc_server *server);
