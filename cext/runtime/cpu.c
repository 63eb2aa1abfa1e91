/* Which instruction sets this CPU runs. */
#include "cpu.h"

#include "system.h"

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

bool cpu_runs(Isa isa) {
    if (isa != ISA_AVX2 && isa != ISA_AVX512) return isa == ISA_GENERIC;

    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return false;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2 | bit_BMI | bit_BMI2))
        return false;

    /* The operating system must also save the wide registers when it switches threads. */
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
    unsigned saved;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (isa == ISA_AVX2) return has_all(saved, SAVES_YMM);
    return system_saves_avx512(has_all(saved, SAVES_ZMM)) &&
           has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW | bit_AVX512CD);
}
#elif defined(__aarch64__)
bool cpu_runs(Isa isa) { return isa == ISA_GENERIC || isa == ISA_NEON; }
#else
bool cpu_runs(Isa isa) { return isa == ISA_GENERIC; }
#endif
