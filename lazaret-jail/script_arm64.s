#include "go_asm.h"
#include "textflag.h"

#define SYS_exit_group 94
#define SYS_clone3     435

// func spawn(args *cloneArgs, size uintptr, first *step) int64
TEXT ·spawn(SB), NOSPLIT|NOFRAME, $0-32
	MOVD args+0(FP), R0
	MOVD size+8(FP), R1
	MOVD first+16(FP), R9
	MOVD $SYS_clone3, R8
	SVC
	CBZ  R0, run
	MOVD R0, ret+24(FP)
	RET

	// Only new processes come here. The stack is still the jail's, so they must not touch it. R9 is the step.
run:
	MOVD  step_onlyIf(R9), R10
	CBZ   R10, make
	MOVWU (R10), R10
	MOVD  step_mask(R9), R11
	AND   R11, R10
	CBZ   R10, next

make:
	MOVD  (step_args+0)(R9), R0
	MOVD  step_fd(R9), R10
	CBZ   R10, rest
	MOVWU (R10), R0

rest:
	MOVD (step_args+8)(R9), R1
	MOVD (step_args+16)(R9), R2
	MOVD (step_args+24)(R9), R3
	MOVD (step_args+32)(R9), R4
	MOVD (step_args+40)(R9), R5
	MOVD step_number(R9), R8
	SVC

	MOVD step_child(R9), R10
	CBZ  R10, store
	CBNZ R0, store
	MOVD R10, R9
	B    run

store:
	MOVD R0, step_result(R9)
	MOVD step_copyTo(R9), R10
	CBZ  R10, check
	MOVW R0, (R10)

check:
	TBZ  $63, R0, next
	MOVD step_optional(R9), R10
	CBZ  R10, exit

next:
	MOVD step_next(R9), R9
	CBNZ R9, run

exit:
	MOVD $125, R0
	MOVD $SYS_exit_group, R8
	SVC
	B    exit
