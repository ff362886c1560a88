// A library with rewritten sites may be unloaded and loaded again, at the same
// address or another, without leaking memory.
// needs glibc: musl never unloads
// needs a loader: it loads a library
#include "../sites.h"
#include <dlfcn.h>

static void use_plugin(bool shift) {
    void *plugin = dlopen(getenv("HAZARD_PLUGIN"), RTLD_NOW);
    CHECK(plugin);
    site **sites = dlsym(plugin, "plugin_sites");
    for (int form = 0; form < FORMS; form++)
        probe_at(sites[form]);
    void *page = (void *)((uintptr_t)sites[PADDED] & -PAGE);
    EQUAL(dlclose(plugin), 0);
    if (shift)
        EQUAL(mmap(page, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), page);
}

int main(void) {
    REPEAT use_plugin(turn % 2);
    long size = status_field("VmSize:");
    for (int loads = scaled(200); loads; loads--)
        use_plugin(false);
    CHECK(status_field("VmSize:") < size + 256);
}
