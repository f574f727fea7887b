/* The floor for launch cost: cuLaunchKernel in a C loop. */
#include <stddef.h>

typedef int launch_function(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                            void *stream, void **parameters, void **extra);

int launch_repeatedly(launch_function *launch, void *function, unsigned grid, unsigned block,
                      void *stream, void **parameters, int count)
{
    int result = 0;
    for (int i = 0; i < count && !result; i++)
        result = launch(function, grid, 1, 1, block, 1, 1, 0, stream, parameters, NULL);
    return result;
}
