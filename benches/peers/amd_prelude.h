// Lets clang compile the kernels for an AMD GPU without ROCm's device library. Each OpenCL built-in
// becomes the compiler's own, so the code is a fair baseline. GROUP_X, _Y and _Z are the workgroup's shape.
#include "opencl_prelude.h"

#define AXIS(name, d) \
    ((d) == 0 ? __builtin_amdgcn_##name##_x() : (d) == 1 ? __builtin_amdgcn_##name##_y() : __builtin_amdgcn_##name##_z())
#define get_local_id(d) AXIS(workitem_id, d)
#define get_group_id(d) AXIS(workgroup_id, d)
#define get_global_id(d) (get_group_id(d) * ((d) == 0 ? GROUP_X : (d) == 1 ? GROUP_Y : GROUP_Z) + get_local_id(d))
#define __kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, GROUP_Z))) kernel

#define barrier(flags)                                                  \
    do {                                                                \
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local"); \
        __builtin_amdgcn_s_barrier();                                   \
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local"); \
    } while (0)
#define atomic_add(p, v) __scoped_atomic_fetch_add(p, v, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)

#define fma __builtin_elementwise_fma
#define fabs __builtin_fabsf
#define fmax __builtin_fmaxf
#define sqrt __builtin_sqrtf
#define rsqrt __builtin_amdgcn_rsqf
#define exp __builtin_expf
#define log __builtin_logf
#define sin __builtin_sinf
#define cos __builtin_cosf
#define fmin __builtin_fminf
#define min __builtin_elementwise_min
#define max __builtin_elementwise_max
#define abs __builtin_abs
#define mul_hi(a, b) ((uint)((ulong)(a) * (b) >> 32))
