/* A library whose thread-local variable the loader sets up only in the threads that it knows. */
static __thread volatile int variable __attribute__((tls_model("initial-exec"))) = 7;

int read_variable(void) { return variable; }
