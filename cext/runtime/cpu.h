#pragma once
#include <stdbool.h>

#include "runtime.h"

bool cpu_runs(Isa isa);
