; What generated families call, besides the runtime of generated functions.

@_ZTIi = external constant ptr
@_ZTIl = external constant ptr
@text = internal global [8 x i8] c"abcdefg\00"

declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr) noreturn
declare ptr @__cxa_begin_catch(ptr) nounwind
declare void @__cxa_end_catch()
declare i32 @llvm.eh.typeid.for.p0(ptr)
declare i64 @strlen(ptr)

define void @throw.if(i1 %condition, ptr %type, i32 %payload) {
  br i1 %condition, label %throw, label %return
throw:
  %exception = call ptr @__cxa_allocate_exception(i64 8)
  store i32 %payload, ptr %exception
  call void @__cxa_throw(ptr %exception, ptr %type, ptr null)
  unreachable
return:
  ret void
}

; The functions that the exception left may have put their slots in @leak.
define i32 @catch(ptr %exception) {
  store ptr @h, ptr @leak
  %caught = call ptr @__cxa_begin_catch(ptr %exception)
  %payload = load i32, ptr %caught
  call void @__cxa_end_catch()
  ret i32 %payload
}
