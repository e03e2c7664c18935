source_filename = "tour.c"
target datalayout = "e-m:e-i64:64-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"
module asm "nop ; not a comment }"

%pair = type { i32, %"inner part" }
%"inner part" = type <{ i8, [2 x i64] }>
%hidden = type opaque

$shared = comdat any

@text = private unnamed_addr constant [6 x i8] c"a;\22\FF}\00", align 1
@pair = internal thread_local(initialexec) global %pair { i32 -1, %"inner part" <{ i8 2, [2 x i64] zeroinitializer }> }
@far = external addrspace(3) global %hidden
@floats = global { half, float, double, x86_fp80, fp128 } { half 0xH3C00, float 0x7FF8000020000000, double -0.0, x86_fp80 0xK3FFF8000000000000000, fp128 0xL00000000000000003FFF000000000000 }, section "s", !note !0
@jumps = constant [1 x ptr] [ptr blockaddress(@control, %again)]
@0 = global i64 sub (i64 ptrtoint (ptr @text to i64), i64 ptrtoint (ptr getelementptr inbounds (i8, ptr @text, i64 2) to i64))
@other = weak alias i64, ptr @0

declare i32 @printf(ptr noundef captures(none), ...) #0
declare i32 @personality(...)
declare void @llvm.assume(i1)
declare double @llvm.experimental.constrained.fadd.f64(double, double, metadata, metadata)

define linkonce_odr fastcc range(i32 0, 9) i32 @shared(i32 signext %"an argument", ptr byval(%pair) align 8, float %f) comdat align 16 {
  %2 = add nuw nsw i32 %"an argument", 1
  %3 = udiv exact i32 %2, u0x10
  %or = or disjoint i32 %3, -2
  %less = icmp samesign ult i32 %or, 7
  %fast = fmul nnan arcp float %f, 2.5
  %minus = fneg float %fast
  %never = fcmp false float %minus, %f
  %wide = zext nneg i32 %or to i64
  %chosen = select i1 %less, i64 %wide, i64 poison
  %frozen = freeze i64 %chosen
  %field = getelementptr inbounds nuw %pair, ptr %0, i64 0, i32 1, i32 1, i64 %frozen
  %whole = load %pair, ptr %0, align 8, !note !{i32 1, !"inline"}
  %part = extractvalue %pair %whole, 1, 1, 0
  %again = insertvalue %pair %whole, i32 3, 0
  ret i32 0
}

define void @memory(ptr %p, i64 %n, <vscale x 2 x i32> %s, <2 x ptr> %ps) {
entry:
  %slot = alloca i32, i64 %n, align 4
  %a = load atomic volatile i32, ptr %p syncscope("agent") acquire, align 4
  store atomic i32 %a, ptr %slot release, align 4
  %b = cmpxchg weak ptr %p, i32 %a, i32 0 acq_rel monotonic, align 4
  %c = atomicrmw volatile usub_sat ptr %p, i32 1 seq_cst, align 4
  fence syncscope("singlethread") seq_cst
  %d = va_arg ptr %p, i32
  %e = insertelement <vscale x 2 x i32> %s, i32 %d, i64 0
  %f = shufflevector <vscale x 2 x i32> %e, <vscale x 2 x i32> splat (i32 4), <vscale x 2 x i32> zeroinitializer
  %g = extractelement <vscale x 2 x i32> %f, i8 1
  %h = getelementptr i32, <2 x ptr> %ps, <2 x i64> <i64 1, i64 undef>
  %i = addrspacecast ptr addrspace(3) @far to ptr
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 8), "nonnull"(ptr %i) ]
  %j = tail call i32 (ptr, ...) @printf(ptr nonnull @text, i32 %g) #0
  %k = call i32 asm sideeffect "mov %1, $0 ; 7 !0", "=r,r"(i32 %j)
  ret void
}

define double @strict(double %x) strictfp {
  %y = call double @llvm.experimental.constrained.fadd.f64(double %x, double %x, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret double %y
}

define i32 @control(i32 %x, ptr %to) personality ptr @personality {
entry:
  switch i32 %x, label %again [
    i32 1, label %call
    i32 2, label %again
  ], !prof !1

again:                                            ; preds = %"with a quote"
  %n = phi i32 [ 0, %entry ], [ %next, %again ], [ 0, %entry ]
  %next = add i32 %n, 1
  indirectbr ptr %to, [label %again, label %call]

call:
  %r = invoke i32 (ptr, ...) @printf(ptr @text)
          to label %jump unwind label %pad

jump:
  callbr void asm "", "!i"()
          to label %done [label %dead]

pad:
  %caught = landingpad { ptr, i32 }
          cleanup
          catch ptr null
          filter [1 x ptr] [ptr @text]
  resume { ptr, i32 } %caught

dead:
  unreachable

done:
  ret i32 %r
}

define void @funclets() personality ptr @personality {
entry:
  invoke void @funclets() to label %done unwind label %choose
choose:
  %switch = catchswitch within none [label %catch] unwind label %clean
catch:
  %pad = catchpad within %switch [ptr null, i32 64]
  call void @funclets() [ "funclet"(token %pad) ]
  catchret from %pad to label %done
clean:
  %cleanup = cleanuppad within none []
  cleanupret from %cleanup unwind to caller
done:
  ret void
}

define void @debug(i32 %x) !dbg !5 {
  %slot = alloca i32, align 4, !DIAssignID !10
    #dbg_assign(i32 poison, !7, !DIExpression(), !10, ptr %slot, !DIExpression(), !8)
    #dbg_value(!DIArgList(i32 %x, i32 %later), !7, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), !8)
  %later = add i32 %x, 1, !dbg !8
    #dbg_label(!9, !8)
    #dbg_value(i32 5, !7, !DIExpression(), !8)
  ret void, !dbg !8
}

attributes #0 = { nounwind memory(read, argmem: readwrite) alignstack=16 "key"="value" }

!llvm.module.flags = !{!2}
!llvm.dbg.cu = !{!3}

!0 = distinct !{!0, null, ptr @text, !"a ; b"}
!1 = !{!"branch_weights", i32 1, i32 2, i32 3}
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DICompileUnit(language: DW_LANG_C11, file: !4, isOptimized: true, emissionKind: FullDebug)
!4 = !DIFile(filename: "tour.c", directory: "/")
!5 = distinct !DISubprogram(name: "debug", file: !4, type: !6, flags: DIFlagPrototyped | DIFlagArtificial, spFlags: DISPFlagDefinition, unit: !3)
!6 = !DISubroutineType(types: !{null})
!7 = !DILocalVariable(name: "v", scope: !5, file: !4, line: 2)
!8 = !DILocation(line: 2, column: 3, scope: !5)
!9 = !DILabel(scope: !5, name: "here", file: !4, line: 3)
!10 = distinct !DIAssignID()
