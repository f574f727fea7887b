/* Has the system's C compiler link an object into a shared library. */
#include <string.h>

#include "base/error.h"
#include "base/tools.h"
#include "config/targets.h"
#include "export/export.h"

struct blob export_shared(struct export *export, struct blob object)
{
    const char *linker = host_machine_named(export->stored.host)->linker;
    struct tool_result result =
        tool_run((const char *[]){linker, "-shared", "IN", "-o", "OUT", "-lm", NULL}, object.bytes,
                 object.size);
    if (!result.failure)
        return export_keep(export, result.bytes, result.size);
    fail(export->error, RILLE_ERROR_ARGUMENT,
         "cannot link a shared library with %s; export an object, and link that: %s", linker,
         result.bytes ? result.bytes : strerror(result.failure));
    free(result.bytes);
    return (struct blob){0};
}
