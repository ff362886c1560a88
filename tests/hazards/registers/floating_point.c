// The x87 stack, both rounding modes and the sticky exceptions survive a call.
#include "../sites.h"
#include <fpu_control.h>
#include <xmmintrin.h>

EVERY_KIND(sites, "fldt (%rdx)\n fldpi\n", "fstp %st\n fstpt 16(%rdx)\n");

int main(void) {
    for (int kind = 0; kind < KINDS; kind++) REPEAT {
        long double values[2] = {1.0L / (3 + turn), 0};
        fpu_control_t control = _FPU_DEFAULT | _FPU_RC_UP, control_after;
        unsigned status = _MM_MASK_MASK | _MM_ROUND_DOWN | _MM_FLUSH_ZERO_ON | _MM_EXCEPT_OVERFLOW;
        _FPU_SETCW(control);
        _mm_setcsr(status);
        check_kind(kind, sites[kind]((long)probe_path, 0700, (long)values));
        _FPU_GETCW(control_after);
        EQUAL(_mm_getcsr(), status);
        EQUAL(control_after, control);
        CHECK(values[0] == values[1]);
    }
}
