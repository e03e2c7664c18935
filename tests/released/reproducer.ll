; passmgr reproducer: {"version": 1, "passes": "crash", "function": "@g", "set": ["bodies.wanted=g"]}
define i32 @g(i32 %x) {
  %dead = add i32 %x, 1
  ret i32 %x
}
