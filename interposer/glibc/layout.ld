/* Puts together what each fork and exec touches. A process faults a file in by 64 KiB and its
 * data by the page, and those faults are most of what the library adds to either.
 *
 * The patterns match parts of mangled names. One that stops matching costs only time. */

SECTIONS {
    .text.hot : {
        /* Any call that reaches Rust, and a new task from its start to its exit. */
        *(.text.syscomb .text.syscomb_*)
        *(.text.*config*5table*verdict* .text.*core*5state*8syscalls* .text.*OwnFilters*)
        *(.text.*core*9emulation*5clone* .text.*core*9emulation*4exit* .text.*core*9emulation*5table*)
        *(.text.*catch_up* .text.*core*6policy*5check* .text.*follow_state* .text.*on_wakeup*)
        *(.text.*core*7signals*4mask* .text.*core*7signals*5sleep* .text.*core*7signals*5place*)
        *(.text.*core*6events*6status* .text.*core*6events*5stats* .text.*core*6events*5trace*)
        *(.text.*core*6events*5flush* .text.*record_step* .text.*arm_dispatch* .text.*hook_lock*)
        *(.text.*own_executable* .text.*resources*explain* .text.*slice_contains* .text.*core*8mappings*)
        *(.text.*core*7signals*5frame* .text.*core*5entry*4trap* .text.*core*5entry*7handler* .text.*core*8patching*4lock*)

        /* An exec, before and after. */
        *(.text.*core*emulation*exec* .text.*symbols*exec* .text.*symbols*headers*)
        *(.text.*symbols*script* .text.*symbols*image* .text.*symbols*layout* .text.*CStr*)
        *(.text.*core*state*file* .text.*core*descriptors* .text.*core*own_filters*)
        *(.text.*config*handover* .text.*postcard*3ser* .text.*postcard..ser*)
        *(.text.*7syscomb*constructor* .text.*7syscomb*loaded* .text.*core*entry*start* .text.*note_exit*)
        *(.text.*config*encoding*decode* .text.*postcard* .text.*SeqAccess*next_element*)
        *(.text.*dlmalloc* .text.*core*sys*heap* .text.*rust_*alloc* .text.*RawVecInner* .text.*spin*once*)
        *(.text.*core*5state*4pool* .text.*core*7signals*6action* .text.*core*7objects*)
        *(.text.*place_in* .text.*at_program_start* .text.*loading*absolute* .text.*symbols*locate*)
        *(.text.*grow_one* .text.*GenericShunt*next* .text.*serde*Deserialize*Vec*)
        *(.text.*init_wrapper* .text.*set_hook* .text.*xgetbv* .text.*siphasher*)
        *crtbegin*(.text)
    }
} INSERT BEFORE .text;

/* Their jump tables and constants. */
SECTIONS {
    .rodata.hot : {
        *(.rodata.cst* .rodata.*syscomb_core* .rodata.*syscomb_config* .rodata.*syscomb_on_*)
    }
} INSERT AFTER .rodata;

/* The large tables go last, so that the many small variables share a page or two. */
SECTIONS {
    .bss.tables : {
        *(.bss.*PROCESS_ACTIONS* .bss.*AREAS*)
        *(.bss.*CLAIMS*)
        *(.bss.*OBJECTS* .bss.*sites*TABLE* .bss.*SITE_CACHE* .bss.*ALLOWED_OPTIONS*)
        *(.bss.*CONNECTED* .bss.*FINGERPRINTS* .bss.*LOADING* .bss.*UNWOUND* .bss.*note_firing*)
        *(.bss.*FILTERS* .bss.*FIRST_SEGMENT1*)
    }
} INSERT AFTER .bss;
