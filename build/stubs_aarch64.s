// The same stubs as in stubs_x86_64.s, which explains them.

        .section .note.GNU-stack, "", %progbits
        .text

        .set WIDE_BIT, 0
        .set HIDDEN_RESULT_BIT, 1
        .set SLOTS, 8192

// Takes the stub's number in x9 and its return address in x15. Puts the verdict in w9, and keeps x15 and every argument.
        .p2align 6
.Lverdict:
        .cfi_startproc
        add x11, x15, x9
        orr x10, x9, x15, lsl 16
        and x11, x11, SLOTS - 1
        .ifdef OUTSIDE_LIBTENON
        adrp x12, :got:tenon_shared_caller_verdicts
        ldr x12, [x12, :got_lo12:tenon_shared_caller_verdicts]
        .else
        adrp x12, tenon_caller_verdicts
        add x12, x12, :lo12:tenon_caller_verdicts
        .endif
        add x12, x12, x11, lsl 3
        ldr x9, [x12]
        eor x9, x9, x10
        cmp x9, 3
        b.hi .Lnext_slot
        ret

.Lnext_slot:
        ldr x9, [x12, 8]
        eor x9, x9, x10
        cmp x9, 3
        b.hi .Lunknown_caller
        ret

.Lunknown_caller:
        stp x29, x30, [sp, -224]!
        .cfi_def_cfa_offset 224
        .cfi_offset x29, -224
        .cfi_offset x30, -216
        mov x29, sp
        stp x0, x1, [sp, 16]
        stp x2, x3, [sp, 32]
        stp x4, x5, [sp, 48]
        stp x6, x7, [sp, 64]
        stp x8, x15, [sp, 80]
        stp q0, q1, [sp, 96]
        stp q2, q3, [sp, 128]
        stp q4, q5, [sp, 160]
        stp q6, q7, [sp, 192]
        mov x0, x15
        and x1, x10, 0xffff
        adrp x2, .Lrecords
        add x2, x2, :lo12:.Lrecords
        .ifdef OUTSIDE_LIBTENON
        bl tenon_shared_judge_caller
        .else
        bl tenon_judge_caller
        .endif
        mov w9, w0
        ldp x0, x1, [sp, 16]
        ldp x2, x3, [sp, 32]
        ldp x4, x5, [sp, 48]
        ldp x6, x7, [sp, 64]
        ldp x8, x15, [sp, 80]
        ldp q0, q1, [sp, 96]
        ldp q2, q3, [sp, 128]
        ldp q4, q5, [sp, 160]
        ldp q6, q7, [sp, 192]
        ldp x29, x30, [sp], 224
        .cfi_restore x29
        .cfi_restore x30
        .cfi_def_cfa_offset 0
        ret
        .cfi_endproc

        .macro begin name
        .p2align 2
        .globl \name
        .type \name, %function
\name:
        .endm

// The load hook.
        .ifndef OUTSIDE_LIBTENON
        begin __gmon_start__
        b tenon_forget_callers
        .endif

        .macro ask number
        mov x9, \number
        mov x15, x30
        bl .Lverdict
        mov x30, x15
        .endm

// A conditional branch does not reach far enough for the routines.
        .macro by_width narrow, wide
        tbnz w9, WIDE_BIT, 1f
        b \narrow
1:      b \wide
        .endm

        .macro stub name, number, narrow, wide
        begin \name
        ask \number
        by_width \narrow, \wide
        .size \name, . - \name
        .endm

        .macro complex_stub name, number, narrow, wide, hidden_narrow, hidden_wide
        begin \name
        ask \number
        tbnz w9, HIDDEN_RESULT_BIT, 2f
        by_width \narrow, \wide
2:      by_width \hidden_narrow, \hidden_wide
        .size \name, . - \name
        .endm

// Calls the routine without the first argument, and stores the complex result there.
        .macro hidden_result name, routine, bytes
        begin \name
        .cfi_startproc
        stp x29, x30, [sp, -32]!
        .cfi_def_cfa_offset 32
        .cfi_offset x29, -32
        .cfi_offset x30, -24
        mov x29, sp
        str x0, [sp, 16]
        mov x0, x1
        mov x1, x2
        mov x2, x3
        mov x3, x4
        mov x4, x5
        bl \routine
        ldr x0, [sp, 16]
        .if \bytes == 16
        stp d0, d1, [x0]
        .else
        stp s0, s1, [x0]
        .endif
        ldp x29, x30, [sp], 32
        .cfi_restore x29
        .cfi_restore x30
        .cfi_def_cfa_offset 0
        ret
        .cfi_endproc
        .size \name, . - \name
        .endm

