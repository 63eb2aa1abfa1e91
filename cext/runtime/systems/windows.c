/* Windows. */
#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <stdlib.h>
#include <windows.h>

#include "../system.h"
#include "fastact.h"

size_t system_cache_bytes(void) {
    DWORD bytes = 0;
    GetLogicalProcessorInformation(NULL, &bytes);
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION *parts = malloc(bytes);
    size_t largest = 0;
    if (parts && GetLogicalProcessorInformation(parts, &bytes))
        for (size_t i = 0; i < bytes / sizeof *parts; i++)
            if (parts[i].Relationship == RelationCache && parts[i].Cache.Size > largest)
                largest = parts[i].Cache.Size;
    free(parts);
    return largest;
}

enum { MAX_GROUPS = 64 };

/* An affinity mask covers one group of at most 64 CPUs. From Windows 11 on, a process that nobody
 * has confined runs on every group, and the mask then shows only its primary one. */
int system_cpus(void) {
    _Alignas(DWORD) USHORT groups[MAX_GROUPS];
    USHORT count = MAX_GROUPS;
    if (GetProcessGroupAffinity(GetCurrentProcess(), &count, groups) && count > 1) {
        int cpus = 0;
        for (int i = 0; i < count; i++) cpus += (int)GetActiveProcessorCount(groups[i]);
        return cpus;
    }
    DWORD_PTR own = 0, all = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
    return __builtin_popcountll(own);
}

bool system_saves_avx512(bool is_listed) { return is_listed; }

bool system_is_memory_limited(void) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = {0};
    QueryInformationJobObject(NULL, JobObjectExtendedLimitInformation, &job, sizeof job, NULL);
    return job.BasicLimitInformation.LimitFlags &
           (JOB_OBJECT_LIMIT_PROCESS_MEMORY | JOB_OBJECT_LIMIT_JOB_MEMORY);
}

int64_t monotonic_ns(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (int64_t)((double)ticks.QuadPart * 1e9 / (double)per_second.QuadPart);
}

void yield_cpu(void) { SwitchToThread(); }

static struct Alarm {
    SRWLOCK lock;
    CONDITION_VARIABLE bell;
    bool is_rung;
} alarms[FASTACT_MAX_THREADS];

void alarm_reset(int thread) {
    alarms[thread] = (struct Alarm){SRWLOCK_INIT, CONDITION_VARIABLE_INIT, false};
}

void alarm_wait(int thread) {
    AcquireSRWLockExclusive(&alarms[thread].lock);
    while (!alarms[thread].is_rung)
        SleepConditionVariableSRW(&alarms[thread].bell, &alarms[thread].lock, INFINITE, 0);
    alarms[thread].is_rung = false;
    ReleaseSRWLockExclusive(&alarms[thread].lock);
}

void alarm_ring(int thread) {
    AcquireSRWLockExclusive(&alarms[thread].lock);
    alarms[thread].is_rung = true;
    ReleaseSRWLockExclusive(&alarms[thread].lock);
    WakeConditionVariable(&alarms[thread].bell);
}

static unsigned __stdcall serve(void *thread) {
    pool_serve((int)(intptr_t)thread);
    return 0;
}

bool start_worker(int thread) {
    /* A DLL that is being unloaded cannot wait for its threads, so this one stays from now on. */
    HMODULE self;
    DWORD pin = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    if (!GetModuleHandleExW(pin, (LPCWSTR)alarms, &self)) return false;

    uintptr_t worker = _beginthreadex(NULL, WORKER_STACK_BYTES, serve, (void *)(intptr_t)thread,
                                      STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (worker) CloseHandle((HANDLE)worker);
    return worker != 0;
}

/* The process is exiting, and has killed the workers already. Other DLLs may yet call. */
__attribute__((destructor)) static void do_without_workers(void) {
    pool_forget_workers();
    pool_close();
}
