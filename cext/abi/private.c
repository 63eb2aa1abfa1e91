#include "private.h"

__attribute__((visibility("default"))) const Library fastact_private_library = {
    .check_parameters = check_parameters,
    .check_layout = check_layout,
    .count_labelled_rows = count_labelled_rows,
    .run_job = run_job,
    .run_contiguous = run_contiguous,
    .isa = fastact_isa,
    .environment_error = fastact_environment_error,
    .get_num_threads = fastact_get_num_threads,
    .set_num_threads = fastact_set_num_threads,
};
