/* Stands for libtenon.so while libtenon_mkl.so is linked. The real one has the names of the
 * archive's own copy of the crate too, which would make the linker keep all of that. */
char tenon_shared_caller_verdicts, tenon_shared_internal_services;

void tenon_shared_judge_caller(void) {}
