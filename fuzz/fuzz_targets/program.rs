#![no_main]

use syscomb_symbols::{
    GoTable, Headers, HostFiles, Script, classify, function_at, reader_of, section,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    classify(reader_of(bytes));
    let line = std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    if let Some(script) = Script::parse(line) {
        assert!(!script.interpreter().is_empty());
        assert!(
            script
                .argument()
                .is_none_or(|it| it.count_bytes() < line.len())
        );
    }
    if let Some(headers) = Headers::read(reader_of(bytes)) {
        headers.newest_glibc();
        let _ = headers.loader(&mut [0; 4096]);
        if let Ok(layout) = headers.layout(bytes.len() as u64) {
            assert!(layout.pages.contains(&layout.entry) && layout.pages.end < 1 << 47);
            assert!(layout.alignment.is_power_of_two());
            function_at(&HostFiles, b"", bytes, layout.entry);
        }
        section(bytes, ".eh_frame");
    }
    // As if the file were mapped at zero.
    if let Some(table) = GoTable::find(bytes, |address| bytes.get(address as usize..)) {
        for function in table.functions().take(64) {
            let found = table.function_at(function.code.start);
            assert!(found.is_none_or(|it| it.code.contains(&function.code.start)));
        }
    }
});
