target datalayout = "e-p:64:64-p1:32:32-i64:64-n8:16:32:64-S128"
%pair = type { i32, [2 x i16] }
@origin = internal constant %pair { i32 7, [2 x i16] [i16 1, i16 -2] }, align 4
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
define i32 @copy(i64 %i, i1 %c) {
entry:
  %a = alloca %pair, align 4
  %b = alloca i32, i32 2
  call void @llvm.lifetime.start.p0(ptr %a)
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %a, ptr @origin, i64 8, i1 false)
  call void @llvm.memset.p0.i32(ptr %b, i8 1, i32 8, i1 false)
  %f = getelementptr inbounds %pair, ptr %a, i64 0, i32 1, i64 1
  store i16 3, ptr %f, align 2
  %p = select i1 %c, ptr %a, ptr %b
  %v = load i32, ptr %p
  call void @llvm.lifetime.end.p0(ptr %a)
  ret i32 %v
}
=====
define i8 @count(i8 %n, i8 %k) {
entry:
  br label %head
head:
  %i = phi i8 [ 0, %entry ], [ %next, %step ], [ %i, %body ]
  %more = icmp ult i8 %i, %n
  br i1 %more, label %body, label %done
body:
  switch i8 %k, label %step [
    i8 0, label %done
    i8 1, label %head
  ]
step:
  %next = add nuw nsw i8 %i, 1
  br label %head, !llvm.loop !0
done:
  %r = phi i8 [ %i, %head ], [ poison, %body ]
  %q = udiv exact i8 %r, 2
  ret i8 %q
}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}
=====
$risky = comdat any
@kind = external constant ptr
declare i32 @personality(...)
declare noundef i32 @work(ptr captures(none)) #0
define linkonce_odr i32 @risky(ptr byval(i32) %0) comdat personality ptr @personality {
  %2 = alloca i32
  store i32 1, ptr %2
  %3 = invoke i32 @work(ptr nonnull %0) [ "deopt"(i32 1) ]
          to label %4 unwind label %5
4:
  ret i32 %3
5:
  %6 = landingpad { ptr, i32 }
          cleanup
          catch ptr @kind
  %7 = load i32, ptr %2
  %8 = insertvalue { ptr, i32 } %6, i32 %7, 1
  resume { ptr, i32 } %8
}
attributes #0 = { memory(argmem: read) "key"="value" uwtable(sync) }
=====
define <4 x float> @lanes(<4 x float> %v, <2 x i64> %w, double %d) {
  %slot = alloca <4 x float>, align 16
  %sum = fadd fast <4 x float> %v, <float 1.0, float 0x7FF8000000000000, float undef, float -2.5e+00>
  store <4 x float> %sum, ptr %slot
  %first = load float, ptr %slot
  %bits = bitcast <2 x i64> %w to <4 x float>
  %mixed = shufflevector <4 x float> %bits, <4 x float> zeroinitializer, <4 x i32> <i32 0, i32 5, i32 poison, i32 1>
  %narrow = fptrunc double %d to float
  %less = fcmp olt float %narrow, %first
  %index = zext i1 %less to i32
  %lane = extractelement <4 x i32> splat (i32 3), i32 %index
  %result = insertelement <4 x float> %mixed, float %first, i32 %lane
  ret <4 x float> %result
}
=====
source_filename = "a.c"
define i32 @traced(i32 %x) !dbg !3 {
  %slot = alloca i32
    #dbg_declare(ptr %slot, !5, !DIExpression(), !7)
  store i32 %x, ptr %slot, !dbg !7, !tbaa !8
  %y = load i32, ptr %slot, !range !11
    #dbg_value(!DIArgList(i32 %y), !5, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_stack_value), !7)
  ret i32 %y, !dbg !7
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "traced", file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{null})
!5 = !DILocalVariable(name: "x", arg: 1, scope: !3, type: !6)
!6 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!7 = !DILocation(line: 2, column: 3, scope: !3)
!8 = !{!9, !9, i64 0}
!9 = !{!"int", !10, i64 0}
!10 = !{!"root"}
!11 = !{i32 0, i32 10}
=====
@text = private unnamed_addr constant [3 x i8] c"a\0A\00", section "strings"
@"the flag" = thread_local global i32 0
@other = weak alias i32, ptr @"the flag"
@where = global ptr blockaddress(@shared, %there)
define i64 @shared(ptr addrspace(1) %p, ...) {
entry:
  %old = atomicrmw add ptr addrspace(1) %p, i32 1 seq_cst, align 4
  %pair = cmpxchg weak ptr @other, i32 %old, i32 0 acq_rel monotonic
  %won = extractvalue { i32, i1 } %pair, 1
  fence syncscope("singlethread") acquire
  %byte = load i8, ptr getelementptr (i8, ptr @text, i64 1)
  %to = load atomic volatile ptr, ptr @where unordered, align 8
  indirectbr ptr %to, [label %there, label %never]
there:
  %time = tail call i64 asm sideeffect "nop", "=r,r"(i8 %byte)
  %sum = xor i64 %time, ptrtoint (ptr @text to i64)
  ret i64 %sum
never:
  unreachable
}
=====
declare void @g(i32*)
declare i32 @handler(...)
define void @funclets(i32* %p) personality i32 (...)* @handler {
entry:
  invoke void @g(i32* %p) to label %exit unwind label %dispatch
dispatch:
  %switch = catchswitch within none [label %catch] unwind label %clean
catch:
  %pad = catchpad within %switch [i8* null, i32 64]
  call void @g(i32* null) [ "funclet"(token %pad) ]
  catchret from %pad to label %exit
clean:
  %tidy = cleanuppad within none []
  cleanupret from %tidy unwind to caller
exit:
  ret void
}
=====
define i32 @twice(i32 %x, ptr noalias %p) {
entry:
  %small = icmp slt i32 %x, 10
  br i1 %small, label %low, label %join
low:
  %m = call i32 @llvm.smax.i32(i32 %x, i32 0)
  store i32 %m, ptr %p
  br label %join
join:
  %v = load i32, ptr %p
  %frozen = freeze i1 %small
  call void @llvm.assume(i1 true)
  %bits = call i32 @llvm.ctlz.i32(i32 8, i1 false)
  %wanted = call i1 @llvm.expect.i1(i1 %frozen, i1 true)
  br i1 %wanted, label %yes, label %no
yes:
  %s = shl i32 %v, %bits
  ret i32 %s
no:
  %t = musttail call i32 @twice(i32 %v, ptr %p)
  ret i32 %t
}
