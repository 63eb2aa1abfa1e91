#pragma once
#include "call.h"

/* Runs a C caller's mean for which `run_loss` gave NEEDS_SCALING, on scaled copies of its weights.
 * fastact/api/weights.py does the same for Python's, which may be wider than the compute type. */
fastact_status run_scaled_mean(const Call *call, double *loss);
