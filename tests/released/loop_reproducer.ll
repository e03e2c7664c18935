; passmgr reproducer: {"version": 1, "passes": "trip", "function": "@f", "loop": 3}
define void @f(i1 %c) {
entry:
  br label %first

first:
  br i1 %c, label %first, label %between

between:
  br label %second

second:
  br i1 %c, label %second, label %end

end:
  ret void
}
