# A name such as zdotc_ means different things to different callers. Its stub looks up the verdict on
# the place that it was called from (see src/abi/host/verdicts.rs), and jumps on.

        .intel_syntax noprefix
        .section .note.GNU-stack, "", @progbits
        .text

        .set WIDE, 1
        .set HIDDEN_RESULT, 2
        .set SLOTS, 8192

# The stubs of libtenon_mkl.so share the verdicts of libtenon.so.
        .ifdef OUTSIDE_LIBTENON
        .macro find_verdicts
        mov rax, [rip + tenon_shared_caller_verdicts@GOTPCREL]
        .endm
        .macro judge
        call [rip + tenon_shared_judge_caller@GOTPCREL]
        .endm
        .else
        .macro find_verdicts
        lea rax, [rip + tenon_caller_verdicts]
        .endm
        .macro judge
        call tenon_judge_caller
        .endm
        .endif

# Takes the stub's number in eax. Puts the verdict in al, sets ZF unless it is WIDE, and keeps every argument.
        .p2align 6
.Lverdict:
        .cfi_startproc
        mov r10, [rsp + 8]
        lea r11d, [r10 + rax]
        shl r10, 16
        or r10, rax
        and r11d, SLOTS - 1
        find_verdicts
        mov rax, [rax + 8 * r11]
        xor rax, r10
        cmp rax, WIDE | HIDDEN_RESULT
        ja .Lnext_slot
        test al, WIDE
        ret

.Lnext_slot:
        find_verdicts
        mov rax, [rax + 8 * r11 + 8]
        xor rax, r10
        cmp rax, WIDE | HIDDEN_RESULT
        ja .Lunknown_caller
        test al, WIDE
        ret

.Lunknown_caller:
        .irp register, rdi, rsi, rdx, rcx, r8, r9
        push \register
        .cfi_adjust_cfa_offset 8
        .endr
        mov rdi, [rsp + 56]
        movzx esi, r10w
        lea rdx, [rip + .Lrecords]
        sub rsp, 128
        .cfi_adjust_cfa_offset 128
        .irp index, 0, 1, 2, 3, 4, 5, 6, 7
        movups [rsp + 16 * \index], xmm\index
        .endr
        judge
        .irp index, 0, 1, 2, 3, 4, 5, 6, 7
        movups xmm\index, [rsp + 16 * \index]
        .endr
        add rsp, 128
        .cfi_adjust_cfa_offset -128
        .irp register, r9, r8, rcx, rdx, rsi, rdi
        pop \register
        .cfi_adjust_cfa_offset -8
        .endr
        test al, WIDE
        ret
        .cfi_endproc

        .macro begin name
        .p2align 3
        .globl \name
        .type \name, @function
\name:
        .endm

# The load hook.
        .ifndef OUTSIDE_LIBTENON
        begin __gmon_start__
        jmp tenon_forget_callers
        .endif

        .macro stub name, number, narrow, wide
        .p2align 5
        begin \name
        mov eax, \number
        call .Lverdict
        jz \narrow
        jmp \wide
        .size \name, . - \name
        .endm

        .macro complex_stub name, number, narrow, wide, hidden_narrow, hidden_wide
        begin \name
        mov eax, \number
        call .Lverdict
        jnz 1f
        test al, HIDDEN_RESULT
        jz \narrow
        jmp \hidden_narrow
1:      test al, HIDDEN_RESULT
        jz \wide
        jmp \hidden_wide
        .size \name, . - \name
        .endm

# Calls the routine without the first argument, and stores the complex result there.
        .macro hidden_result name, routine, bytes
        begin \name
        .cfi_startproc
        push rdi
        .cfi_adjust_cfa_offset 8
        mov rdi, rsi
        mov rsi, rdx
        mov rdx, rcx
        mov rcx, r8
        mov r8, r9
        call \routine
        pop rax
        .cfi_adjust_cfa_offset -8
        movq [rax], xmm0
        .if \bytes == 16
        movq [rax + 8], xmm1
        .endif
        ret
        .cfi_endproc
        .size \name, . - \name
        .endm

