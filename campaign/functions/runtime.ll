; What generated functions call, and the driver that runs one on an input and prints a hash of all that it did.

@hash = global i64 0
@g = global [2 x i64] zeroinitializer, align 8
@h = internal global [2 x i64] zeroinitializer, align 8
@other = global [3 x i64] zeroinitializer, align 8
@leak = global ptr @g
@table = constant [4 x i32] [i32 1, i32 -2, i32 50462976, i32 0], align 8
@format = constant [10 x i8] c"f%d %llx\0A\00"

declare i32 @printf(ptr, ...)

define void @drive(i32 %number, ptr %f, i32 %a, i32 %b, i8 %c, i64 %d, ptr %p, ptr %q) noinline optnone {
  store i64 1, ptr @hash
  store ptr @h, ptr @leak
  store i128 u0x0102030405060708F1F2F3F400000001, ptr @g, align 8
  store i128 u0x00000002000000037FFFFFFF80000000, ptr @h, align 8
  store i192 u0x1112131415161718FFFFFFFF000000000000000500000004, ptr @other, align 8
  %result = call i32 %f(i32 %a, i32 %b, i8 %c, i64 %d, ptr %p, ptr %q)
  call void @note32(ptr @hash, i32 %result)
  call void @note.words(ptr @g)
  call void @note.words(ptr @h)
  call void @note.words(ptr @other)
  call void @note.words(ptr getelementptr (i8, ptr @other, i64 8))
  %hash = load i64, ptr @hash
  call i32 (ptr, ...) @printf(ptr @format, i32 %number, i64 %hash)
  ret void
}

define void @note.words(ptr %first) {
  %second = getelementptr i8, ptr %first, i64 8
  %low = load i64, ptr %first
  %high = load i64, ptr %second
  call void @note64(ptr @hash, i64 %low)
  call void @note64(ptr @hash, i64 %high)
  ret void
}

define void @note64(ptr %hash, i64 %value) #0 {
  %old = load i64, ptr %hash
  %spread = mul i64 %old, 1099511628211
  %high = lshr i64 %spread, 29
  %mixed = xor i64 %spread, %high
  %new = add i64 %mixed, %value
  store i64 %new, ptr %hash
  ret void
}

define void @note32(ptr %hash, i32 %value) #0 {
  %wide = zext i32 %value to i64
  call void @note64(ptr %hash, i64 %wide)
  ret void
}

define void @note16(ptr %hash, i16 %value) #0 {
  %wide = zext i16 %value to i64
  call void @note64(ptr %hash, i64 %wide)
  ret void
}

define void @note8(ptr %hash, i8 %value) #0 {
  %wide = zext i8 %value to i64
  call void @note64(ptr %hash, i64 %wide)
  ret void
}

define void @note1(ptr %hash, i1 %value) #0 {
  %wide = zext i1 %value to i64
  call void @note64(ptr %hash, i64 %wide)
  ret void
}

define i32 @pure(i32 %x) memory(none) nounwind willreturn {
  %y = mul i32 %x, 3
  ret i32 %y
}

define i32 @peek(ptr %p) {
  %x = load i32, ptr %p, align 1
  ret i32 %x
}

define i32 @peek.declared(ptr captures(none) %p) memory(argmem: read) nounwind willreturn {
  %x = call i32 @peek(ptr %p)
  ret i32 %x
}

define void @bump(ptr %p) {
  %x = load i32, ptr %p, align 1
  %y = add i32 %x, 16843009
  store i32 %y, ptr %p, align 1
  ret void
}

define void @bump.declared(ptr captures(none) %p) #0 {
  call void @bump(ptr %p)
  ret void
}

define ptr @skip(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 2
  ret ptr %q
}

define ptr @pick(i1 %c, ptr %p, ptr %q) {
  %r = select i1 %c, ptr %p, ptr %q
  ret ptr %r
}

define void @keep(ptr %p) {
  store ptr %p, ptr @leak
  ret void
}

define void @poke(ptr %cell) {
  %p = load ptr, ptr %cell
  %x = call i32 @peek(ptr %p)
  call void @note32(ptr @hash, i32 %x)
  call void @bump(ptr %p)
  ret void
}

define void @meddle() {
  call void @poke(ptr @leak)
  ret void
}

attributes #0 = { memory(argmem: readwrite) nounwind willreturn }
