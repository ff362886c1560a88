/* A transition point for steps.c to load with dlopen. */
static volatile int visits;

void plugin_serve(void) { visits++; }
