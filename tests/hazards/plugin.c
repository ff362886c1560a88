// A library with sites of its own, named by HAZARD_PLUGIN.
#include "sites.h"

SITES(plugin_sites, LOAD(SYS_mkdir), "");
