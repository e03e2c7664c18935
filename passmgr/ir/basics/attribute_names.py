"""The attributes that LLVM knows, by where they may stand."""


def words(text: str) -> frozenset[str]:
    """The words of a text, as a set."""
    return frozenset(text.split())


OF_RESULTS = words(
    "align alignstack dereferenceable dereferenceable_or_null inreg noalias noext nofpclass nonnull noundef range"
    " signext zeroext"
)
OF_PARAMETERS = OF_RESULTS | words(
    "allocalign allocptr byref byval captures dead_on_return dead_on_unwind elementtype immarg inalloca initializes"
    " nest nocapture nofree preallocated readnone readonly returned sret swiftasync swifterror swiftself writable"
    " writeonly"
)
# Before LLVM 16 the last three were the way to say `memory(...)`, and LLVM still reads them so.
_ALSO_OF_FUNCTIONS = words("align alignstack nofree preallocated readnone readonly writeonly")
OF_FUNCTIONS = _ALSO_OF_FUNCTIONS | words(
    "allockind allocsize alwaysinline argmemonly builtin cold convergent coro_elide_safe"
    " coro_only_destroy_when_complete disable_sanitizer_instrumentation fn_ret_thunk_extern hot hybrid_patchable"
    " inaccessiblemem_or_argmemonly inaccessiblememonly inlinehint jumptable memory minsize mustprogress naked"
    " nobuiltin nocallback nocf_check nocreateundeforpoison nodivergencesource noduplicate noimplicitfloat noinline"
    " nomerge nonlazybind noprofile norecurse noredzone noreturn nosanitize_bounds nosanitize_coverage nosync nounwind"
    " null_pointer_is_valid optdebug optforfuzzing optnone optsize presplitcoroutine returns_twice safestack"
    " sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memory sanitize_memtag"
    " sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type"
    " shadowcallstack skipprofile speculatable speculative_load_hardening ssp sspreq sspstrong strictfp uwtable"
    " vscale_range willreturn"
)
