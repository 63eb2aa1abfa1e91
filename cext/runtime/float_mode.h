/* A thread's rounding and flush modes, and its exception flags. */
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
/* fenv_t would carry the x87 state too, which is slow to move and which no kernel uses. */
typedef unsigned FloatMode;
static inline void get_float_mode(FloatMode *mode) { *mode = _mm_getcsr(); }
static inline void set_float_mode(const FloatMode *mode) { _mm_setcsr(*mode); }
static inline void round_to_nearest(void) { _MM_SET_ROUNDING_MODE(_MM_ROUND_NEAREST); }
#else
#include <fenv.h>
typedef fenv_t FloatMode;
static inline void get_float_mode(FloatMode *mode) { fegetenv(mode); }
static inline void set_float_mode(const FloatMode *mode) { fesetenv(mode); }
static inline void round_to_nearest(void) { fesetround(FE_TONEAREST); }
#endif
