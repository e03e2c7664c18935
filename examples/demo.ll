; What `make demo` optimises: clang's unoptimised IR for these two functions.
;
;   long lift(long x, long y) {                  // sroa splits r; gvn proves low <= high, so puts goes
;     struct { long low, high; } r = {x, y};
;     if (r.low > r.high) { long t = r.low; r.low = r.high; r.high = t; }
;     while (r.low < r.high) r.low++;
;     if (r.low != r.high) puts("never");
;     return r.low;
;   }
;
;   int classify(int *p, int verbose) {          // jump-threading skips the test of found
;     int found = 0;
;     if (p != 0 && *p > 0) found = 1;
;     if (found) return *p + verbose;
;     return -1;
;   }

%struct.range = type { i64, i64 }

@.str = private unnamed_addr constant [6 x i8] c"never\00", align 1
@.str.1 = private unnamed_addr constant [8 x i8] c"%ld %d\0A\00", align 1

define i64 @lift(i64 noundef %x, i64 noundef %y) {
entry:
  %x.addr = alloca i64, align 8
  %y.addr = alloca i64, align 8
  %r = alloca %struct.range, align 8
  %t = alloca i64, align 8
  store i64 %x, ptr %x.addr, align 8
  store i64 %y, ptr %y.addr, align 8
  %low = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 0
  %0 = load i64, ptr %x.addr, align 8
  store i64 %0, ptr %low, align 8
  %high = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 1
  %1 = load i64, ptr %y.addr, align 8
  store i64 %1, ptr %high, align 8
  %low1 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 0
  %2 = load i64, ptr %low1, align 8
  %high2 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 1
  %3 = load i64, ptr %high2, align 8
  %cmp = icmp sgt i64 %2, %3
  br i1 %cmp, label %if.then, label %if.end

if.then:
  %low3 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 0
  %4 = load i64, ptr %low3, align 8
  store i64 %4, ptr %t, align 8
  %high4 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 1
  %5 = load i64, ptr %high4, align 8
  %low5 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 0
  store i64 %5, ptr %low5, align 8
  %6 = load i64, ptr %t, align 8
  %high6 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 1
  store i64 %6, ptr %high6, align 8
  br label %if.end

if.end:
  br label %while.cond

while.cond:
  %low7 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 0
  %7 = load i64, ptr %low7, align 8
  %high8 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 1
  %8 = load i64, ptr %high8, align 8
  %cmp9 = icmp slt i64 %7, %8
  br i1 %cmp9, label %while.body, label %while.end

while.body:
  %low10 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 0
  %9 = load i64, ptr %low10, align 8
  %inc = add nsw i64 %9, 1
  store i64 %inc, ptr %low10, align 8
  br label %while.cond

while.end:
  %low11 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 0
  %10 = load i64, ptr %low11, align 8
  %high12 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 1
  %11 = load i64, ptr %high12, align 8
  %cmp13 = icmp ne i64 %10, %11
  br i1 %cmp13, label %if.then14, label %if.end15

if.then14:
  %call = call i32 @puts(ptr noundef @.str)
  br label %if.end15

if.end15:
  %low16 = getelementptr inbounds nuw %struct.range, ptr %r, i32 0, i32 0
  %12 = load i64, ptr %low16, align 8
  ret i64 %12
}

declare i32 @puts(ptr noundef)

define i32 @classify(ptr noundef %p, i32 noundef %verbose) {
entry:
  %retval = alloca i32, align 4
  %p.addr = alloca ptr, align 8
  %verbose.addr = alloca i32, align 4
  %found = alloca i32, align 4
  store ptr %p, ptr %p.addr, align 8
  store i32 %verbose, ptr %verbose.addr, align 4
  store i32 0, ptr %found, align 4
  %0 = load ptr, ptr %p.addr, align 8
  %cmp = icmp ne ptr %0, null
  br i1 %cmp, label %land.lhs.true, label %if.end

land.lhs.true:
  %1 = load ptr, ptr %p.addr, align 8
  %2 = load i32, ptr %1, align 4
  %cmp1 = icmp sgt i32 %2, 0
  br i1 %cmp1, label %if.then, label %if.end

if.then:
  store i32 1, ptr %found, align 4
  br label %if.end

if.end:
  %3 = load i32, ptr %found, align 4
  %tobool = icmp ne i32 %3, 0
  br i1 %tobool, label %if.then2, label %if.end3

if.then2:
  %4 = load ptr, ptr %p.addr, align 8
  %5 = load i32, ptr %4, align 4
  %6 = load i32, ptr %verbose.addr, align 4
  %add = add nsw i32 %5, %6
  store i32 %add, ptr %retval, align 4
  br label %return

if.end3:
  store i32 -1, ptr %retval, align 4
  br label %return

return:
  %7 = load i32, ptr %retval, align 4
  ret i32 %7
}

define i32 @main() {
entry:
  %retval = alloca i32, align 4
  %n = alloca i32, align 4
  store i32 0, ptr %retval, align 4
  store i32 4, ptr %n, align 4
  %call = call i64 @lift(i64 noundef 7, i64 noundef 2)
  %call1 = call i32 @classify(ptr noundef %n, i32 noundef 1)
  %call2 = call i32 (ptr, ...) @printf(ptr noundef @.str.1, i64 noundef %call, i32 noundef %call1)
  ret i32 0
}

declare i32 @printf(ptr noundef, ...)

