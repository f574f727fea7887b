/* Function pointers that stay safe to call for the life of the process.
 *
 * Lua cannot know when C has finished with a pointer, so C is given a forwarder: one indirect jump.
 * Once the code behind it is collected, a call is a fault and not a crash. */
#ifndef RILLE_LUA_FORWARDERS_H
#define RILLE_LUA_FORWARDERS_H

#include "rille.h"

struct forwarder;

/* It leads to no code yet. It is never freed, and takes 32 bytes. */
struct forwarder *forwarder_new(const rille_type *type, rille_error **error);
void *forwarder_pointer(const struct forwarder *forwarder);
/* With no target, a call is a fault. Other threads may be calling it. */
void forwarder_aim(struct forwarder *forwarder, void *target);

#endif
