#include "private.h"

#include "runtime/runtime.h"
#include "runtime/system.h"

__attribute__((visibility("default"))) const Library fastact_private_library = {
    .check_parameters = check_parameters,
    .check_layout = check_layout,
    .check_values = check_values,
    .run_loss = run_loss,
    .pairwise_sum = pairwise_sum,
    .run_job = run_job,
    .run_contiguous = run_contiguous,
    .run_segments = run_segments,
    .are_offsets = are_offsets,
    .find_changes = find_changes,
    .isa = fastact_isa,
    .environment_error = fastact_environment_error,
    .is_memory_limited = system_is_memory_limited,
    .get_num_threads = fastact_get_num_threads,
    .set_num_threads = fastact_set_num_threads,
    .cap_threads = pool_cap_threads,
};
