#include "go_asm.h"
#include "textflag.h"

#define SYS_exit_group 231
#define SYS_clone3     435

// func spawn(args *cloneArgs, size uintptr, first *step) int64
TEXT ·spawn(SB), NOSPLIT|NOFRAME, $0-32
	MOVQ  args+0(FP), DI
	MOVQ  size+8(FP), SI
	MOVQ  first+16(FP), BX
	MOVQ  $SYS_clone3, AX
	SYSCALL
	TESTQ AX, AX
	JEQ   run
	MOVQ  AX, ret+24(FP)
	RET

	// Only new processes come here. The stack is still the jail's, so they must not touch it. BX is the step.
run:
	MOVQ  step_onlyIf(BX), CX
	TESTQ CX, CX
	JEQ   make
	MOVL  (CX), CX
	TESTQ CX, step_mask(BX)
	JEQ   next

make:
	MOVQ  step_args+0(BX), DI
	MOVQ  step_fd(BX), CX
	TESTQ CX, CX
	JEQ   rest
	MOVL  (CX), DI

rest:
	MOVQ step_args+8(BX), SI
	MOVQ step_args+16(BX), DX
	MOVQ step_args+24(BX), R10
	MOVQ step_args+32(BX), R8
	MOVQ step_args+40(BX), R9
	MOVQ step_number(BX), AX
	SYSCALL

	MOVQ  step_child(BX), CX
	TESTQ CX, CX
	JEQ   store
	TESTQ AX, AX
	JNE   store
	MOVQ  CX, BX
	JMP   run

store:
	MOVQ  AX, step_result(BX)
	MOVQ  step_copyTo(BX), CX
	TESTQ CX, CX
	JEQ   check
	MOVL  AX, (CX)

check:
	TESTQ AX, AX
	JPL   next
	CMPQ  step_optional(BX), $0
	JEQ   exit

next:
	MOVQ  step_next(BX), BX
	TESTQ BX, BX
	JNE   run

exit:
	MOVQ $125, DI
	MOVQ $SYS_exit_group, AX
	SYSCALL
	JMP  exit
