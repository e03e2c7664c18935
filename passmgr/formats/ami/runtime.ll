; The bodies of ami's intrinsics, over the C library, so that lli can run a program.

@ami.division.text = private constant [25 x i8] c"error: division by zero\0A\00"
@ami.input.text = private constant [39 x i8] c"error: there is no more input to read\0A\00"
@ami.register.text = private constant [49 x i8] c"error: a register is used before it is assigned\0A\00"
@ami.skip.text = private constant [71 x i8] c"warning: a line of the input is not a decimal integer, and is skipped\0A\00"

declare i32 @getchar()
declare i32 @puts(ptr)
declare i32 @fflush(ptr)
declare i32 @dprintf(i32, ptr, ...)
declare void @exit(i32)

define void @ami.fail(ptr %text) noreturn nounwind "ami-intrinsic" {
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr %text)
  call void @exit(i32 99)
  unreachable
}

define void @ami.unassigned() noreturn nounwind "ami-intrinsic" {
  call void @ami.fail(ptr @ami.register.text)
  unreachable
}

define void @ami.brkpt() nounwind "ami-intrinsic" {
  ret void
}

define i128 @ami.div(i128 %a, i128 %b) nounwind "ami-intrinsic" {
  switch i128 %b, label %divide [
    i128 0, label %fail
    i128 -1, label %negate
  ]
fail:
  call void @ami.fail(ptr @ami.division.text)
  unreachable
negate:
  %negated = sub i128 0, %a
  ret i128 %negated
divide:
  %quotient = sdiv i128 %a, %b
  %product = mul i128 %quotient, %b
  %inexact = icmp ne i128 %product, %a
  %signs = xor i128 %a, %b
  %negative = icmp slt i128 %signs, 0
  %rounded.up = and i1 %inexact, %negative
  %excess = zext i1 %rounded.up to i128
  %floor = sub i128 %quotient, %excess
  ret i128 %floor
}

define i128 @ami.mod(i128 %a, i128 %b) nounwind "ami-intrinsic" {
  %quotient = call i128 @ami.div(i128 %a, i128 %b)
  %product = mul i128 %quotient, %b
  %rest = sub i128 %a, %product
  ret i128 %rest
}

define i128 @ami.shl(i128 %a, i128 %count) nounwind speculatable willreturn memory(none) "ami-intrinsic" {
  %few = icmp ult i128 %count, 128
  %shifted = shl i128 %a, %count
  %left = select i1 %few, i128 %shifted, i128 0
  %back = sub i128 0, %count
  %few.back = icmp ult i128 %back, 128
  %bounded = select i1 %few.back, i128 %back, i128 127
  %right = ashr i128 %a, %bounded
  %reversed = icmp slt i128 %count, 0
  %result = select i1 %reversed, i128 %right, i128 %left
  ret i128 %result
}

define i128 @ami.shr(i128 %a, i128 %count) nounwind speculatable willreturn memory(none) "ami-intrinsic" {
  %far = icmp slt i128 %count, -128
  %negated = sub i128 0, %count
  %back = select i1 %far, i128 128, i128 %negated
  %result = call i128 @ami.shl(i128 %a, i128 %back)
  ret i128 %result
}

define void @ami.write(i128 %number) nounwind "ami-intrinsic" {
start:
  %buffer = alloca [41 x i8]
  %end = getelementptr i8, ptr %buffer, i32 40
  store i8 0, ptr %end
  %negative = icmp slt i128 %number, 0
  %negated = sub i128 0, %number
  %size = select i1 %negative, i128 %negated, i128 %number
  br label %digit
digit:
  %left = phi i128 [ %size, %start ], [ %tens, %digit ]
  %after = phi ptr [ %end, %start ], [ %here, %digit ]
  %tens = udiv i128 %left, 10
  %units = urem i128 %left, 10
  %byte = trunc i128 %units to i8
  %char = add i8 %byte, 48
  %here = getelementptr i8, ptr %after, i32 -1
  store i8 %char, ptr %here
  %more = icmp ne i128 %tens, 0
  br i1 %more, label %digit, label %print
print:
  %sign = getelementptr i8, ptr %here, i32 -1
  store i8 45, ptr %sign
  %text = select i1 %negative, ptr %sign, ptr %here
  call i32 @puts(ptr %text)
  call i32 @fflush(ptr null)
  ret void
}

define i128 @ami.read() nounwind "ami-intrinsic" {
start:
  br label %line
line:
  %first = call i32 @getchar()
  %negative = icmp eq i32 %first, 45
  switch i32 %first, label %need.digit [
    i32 -1, label %fail
    i32 9, label %line
    i32 13, label %line
    i32 32, label %line
    i32 43, label %next
    i32 45, label %next
  ]
fail:
  call void @ami.fail(ptr @ami.input.text)
  unreachable
next:
  %so.far = phi i128 [ 0, %line ], [ 0, %line ], [ %sum, %digit ]
  %following = call i32 @getchar()
  br label %need.digit
need.digit:
  %char = phi i32 [ %first, %line ], [ %following, %next ], [ %after, %digit ]
  %size = phi i128 [ 0, %line ], [ %so.far, %next ], [ %sum, %digit ]
  %units = sub i32 %char, 48
  %is.digit = icmp ult i32 %units, 10
  br i1 %is.digit, label %digit, label %skip
digit:
  %wide = zext i32 %units to i128
  %tens = mul i128 %size, 10
  %sum = add i128 %tens, %wide
  %after = call i32 @getchar()
  switch i32 %after, label %need.digit [
    i32 95, label %next
    i32 -1, label %done
    i32 10, label %done
    i32 9, label %space
    i32 13, label %space
    i32 32, label %space
  ]
space:
  %trailing = call i32 @getchar()
  switch i32 %trailing, label %skip [
    i32 -1, label %done
    i32 10, label %done
    i32 9, label %space
    i32 13, label %space
    i32 32, label %space
  ]
done:
  %negated = sub i128 0, %sum
  %number = select i1 %negative, i128 %negated, i128 %sum
  ret i128 %number
skip:
  %skipped = phi i32 [ %char, %need.digit ], [ %trailing, %space ], [ %rest, %skip.more ]
  switch i32 %skipped, label %skip.more [
    i32 -1, label %complain
    i32 10, label %complain
  ]
skip.more:
  %rest = call i32 @getchar()
  br label %skip
complain:
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @ami.skip.text)
  br label %line
}
